rule run_samples:
    """The firmware and one shard of the data set to the board's outputs, time and stack."""
    input:
        inputs_of("run_samples"),
    output:
        directory(f"{CASE}/shards/{{shard}}"),
    log:
        f"{CASE}/shards/{{shard}}.log",
    priority: 2
    group:
        case_group(None)
    conda:
        "../envs/tools.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        job=job_of("run_samples"),
    message:
        "Run: {wildcards.benchmark} {wildcards.model} {wildcards.board} {wildcards.variant} {wildcards.shard}"
    shell:
        RUN_JOB


rule join_shards:
    """The shards to the outputs and the figures of the whole data set."""
    input:
        inputs_of("join_shards"),
    output:
        directory(f"{CASE}/run"),
    log:
        f"{CASE}/run.log",
    group:
        case_group("row")
    conda:
        "../envs/tools.yaml"
    resources:
        mem_mb=growing(500),
        runtime=growing(2),
    params:
        job=job_of("join_shards"),
    message:
        "Join: {wildcards.benchmark} {wildcards.model} {wildcards.board} {wildcards.variant}"
    shell:
        RUN_JOB


rule predict_latency:
    """For a board on the runner `serial`: our own firmware to the time that its chip model gives."""
    input:
        inputs_of("predict_latency"),
    output:
        directory(f"{CASE}/prediction"),
    log:
        f"{CASE}/prediction.log",
    group:
        case_group(None)
    conda:
        "../envs/tools.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        job=job_of("predict_latency"),
    message:
        "Predict: {wildcards.benchmark} {wildcards.model} {wildcards.board} {wildcards.variant}"
    shell:
        RUN_JOB
