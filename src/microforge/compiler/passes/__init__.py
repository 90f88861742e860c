"""Rewrites of the Relax module. None changes an output by a bit."""

from functools import partial, update_wrapper

import tvm
from tvm import relax

from microforge.compiler.ir.control import find_regions
from microforge.compiler.ir.relax_form import from_module, graph_pass
from microforge.compiler.kernels.cmsis_nn.svdf import join_svdf
from microforge.compiler.passes.constant_channels import fold_constant_channels
from microforge.compiler.passes.elementwise import fuse_elementwise
from microforge.compiler.passes.int16_chains import fold_int16_chains
from microforge.compiler.passes.loops import count_last, drop_unused_results
from microforge.compiler.passes.padding import fold_padding
from microforge.compiler.passes.rings import keep_rings
from microforge.compiler.passes.spectra import fold_into_signal_layers
from microforge.compiler.passes.streams import keep_whole_windows, shift_in_place
from microforge.compiler.passes.unused_channels import drop_unused_channels
from microforge.formats.build import BuildOptions


def optimise(module: tvm.IRModule, options: BuildOptions) -> tvm.IRModule:
    """Runs the variant's passes. `plain` and `cmsis_nn` get none that saves work."""
    passes = [relax.transform.DeadCodeElimination()]
    if find_regions(from_module(module).layers):
        passes += [graph_pass(drop_unused_results), graph_pass(count_last)]
    if options.traits.kernels == "cmsis_nn":
        passes.insert(0, graph_pass(join_svdf))
    if options.traits.optimises:
        fold_chains = partial(fold_int16_chains, has_fpu=options.processor.has_fpu)
        passes += [graph_pass(fold_padding), graph_pass(fold_into_signal_layers)]
        passes.append(graph_pass(update_wrapper(fold_chains, fold_int16_chains)))
        if not options.traits.minimises_ram:
            passes.append(graph_pass(keep_whole_windows))
        passes += [graph_pass(shift_in_place), relax.transform.DeadCodeElimination()]
        passes.append(graph_pass(keep_rings))
        if options.remove_dead_filters:
            passes += [graph_pass(fold_constant_channels), graph_pass(drop_unused_channels)]
        passes.append(graph_pass(fuse_elementwise))
    return tvm.transform.Sequential(passes)(module)
