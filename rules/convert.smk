rule convert_model:
    """A model of any format, and the data set that calibrates it, to a .tflite file."""
    input:
        inputs_of("convert_model"),
    output:
        directory(f"{MODEL}/converted"),
    log:
        f"{MODEL}/converted.log",
    priority: 3
    group:
        "model"
    conda:
        "../envs/tools.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        job=job_of("convert_model"),
    message:
        "Convert: {wildcards.benchmark} {wildcards.model}"
    shell:
        RUN_JOB
