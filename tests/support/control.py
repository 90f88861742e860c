"""Writes .tflite files with loops and branches. A body is a function of a writer and its inputs."""

import numpy as np

from support.models import ModelWriter, options


def number(w, *values, dtype="int32"):
    return w.constant(np.array(values if len(values) > 1 else values[0], dtype))


def apply(w, name, *operands, shape=None, **fields):
    """An operator whose output is like its first operand. `fields` are its options."""
    kind = name.title().replace("_", "")
    given = options(kind, **fields) if fields else None
    return w.operator(name, operands, w.like(operands[0], shape), given)


def compare(w, name, left, right):
    return w.operator(name, [left, right], w.tensor(left.shape, "bool"))


def corner(w, *indices):
    """A vector of scalars and numbers."""
    parts = [number(w, each) if isinstance(each, int) else each for each in indices]
    return apply(w, "PACK", *parts, shape=[len(parts)], valuesCount=len(parts))


def subgraph(w, operands, write):
    """Its number, and its outputs."""
    inner, place = type(w)(w.model), len(w.model.subgraphs) - 1
    results = write(inner, *(inner.input(r.shape, r.dtype, r.scale, r.zero) for r in operands))
    inner.graph.outputs = [ref.index for ref in results]
    return place, results


def loop(w, operands, condition, body):
    first, _ = subgraph(w, operands, lambda *inputs: [condition(*inputs)])
    second, _ = subgraph(w, operands, body)
    called = options("While", condSubgraphIndex=first, bodySubgraphIndex=second)
    return w.operator("WHILE", operands, [w.like(ref) for ref in operands], called)


def repeat(w, trips, operands, body, also=None):
    """`body` and the further condition `also` get the counter before the operands."""

    def condition(c, i, *values):
        counting = compare(c, "LESS", i, number(c, trips))
        return apply(c, "LOGICAL_AND", counting, also(c, i, *values)) if also else counting

    def counted(b, i, *values):
        return [apply(b, "ADD", i, number(b, 1)), *body(b, i, *values)]

    return loop(w, [number(w, 0), *operands], condition, counted)[1:]


def branch(w, condition, operands, then, otherwise):
    (first, results), (second, _) = (subgraph(w, operands, each) for each in (then, otherwise))
    called = options("If", thenSubgraphIndex=first, elseSubgraphIndex=second)
    return w.operator("IF", [condition, *operands], [w.like(ref) for ref in results], called)


def variable(w, name):
    return w.operator(
        "VAR_HANDLE", [], w.tensor((), "resource"), options("VarHandle", sharedName=name)
    )


def gru(steps, units=24, features=3):
    """A GRU with int16 activations and int8 weights, which returns its whole sequence."""
    generator, w = np.random.default_rng(0), ModelWriter()
    unit, wide = 2.0**-15, 2.0**-12

    def dense(b, x, weights):
        bias = b.constant(generator.integers(-9999, 9999, 3 * units), x.scale * weights.scale)
        y = b.operator(
            "FULLY_CONNECTED", [x, weights, bias], b.tensor((1, 3 * units), "int16", wide)
        )
        parts = [b.like(y, (1, units)) for _ in range(3)]
        return b.operator("SPLIT", [number(b, 1), y], parts, options("Split", numSplits=3))

    def body(b, t, h, xs, ys, by_input, by_state):
        def to(scale, name, *operands):
            return b.operator(name, operands, b.tensor(operands[0].shape, "int16", scale))

        start = corner(b, t, 0)
        x = apply(b, "SLICE", xs, start, number(b, 1, features), shape=(1, features))
        (xz, xr, xn), (hz, hr, hn) = dense(b, x, by_input), dense(b, h, by_state)
        z, r = (to(unit, "LOGISTIC", to(wide, "ADD", *pair)) for pair in ((xz, hz), (xr, hr)))
        n = to(unit, "TANH", to(wide, "ADD", xn, to(wide, "MUL", r, hn)))
        h = to(unit, "ADD", n, to(2 * unit, "MUL", z, to(2 * unit, "SUB", h, n)))
        return h, xs, apply(b, "DYNAMIC_UPDATE_SLICE", ys, h, start), by_input, by_state

    xs = w.input((steps, features), "int16", wide)
    zeros = [w.constant(np.zeros((rows, units), "int16"), unit) for rows in (1, steps)]
    weights = [
        w.constant(generator.integers(-127, 128, (3 * units, depth), "int8"), 0.004)
        for depth in (features, units)
    ]
    return w.finish(repeat(w, steps, [zeros[0], xs, zeros[1], *weights], body)[2])
