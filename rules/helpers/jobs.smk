# Ties the rules to the table of stages in microforge/workflow/stages.py.

import json
import sys
from functools import cache
from pathlib import Path

from snakemake.io import apply_wildcards

from microforge.workflow.batches import Batch
from microforge.workflow.description import portable
from microforge.workflow.fingerprint import code_fingerprint, library_versions
from microforge.workflow.freshness import describe, note_first_run, stale_folders
from microforge.workflow.route import Layout, plan_jobs

# A cluster needs --jobs. Without one, groups and attempts would only slow the planning.
MAY_SUBMIT = workflow.resource_settings.nodes is not None

note_first_run()


def inputs_of(rule_name):
    """The folders that the rule's stage reads on its case's route."""

    def folders(wildcards):
        job = find_job(rule_name, wildcards)
        make_again(stale_folders(job))
        # --forcerun also means the rule's twin for an attached board.
        if job.case.is_attached and rule_name in workflow.dag_settings.forcerun:
            make_again([job.output])
        return [as_input(each.output) for each in job.needed]

    return folders


def job_of(rule_name):
    """The `job` param. When it changes, Snakemake runs the job again."""

    def param(wildcards):
        job = find_job(rule_name, wildcards)
        return {"script": job.stage.script.name, "description": describe(job).model_dump_json()}

    return param


def batch_inputs(cases):
    """A batch of a sweep's points has none. It runs again if any of its rows is stale."""

    def no_folders(_wildcards):
        make_again(row.output for row in map(row_job, cases) if any(stale_folders(row)))
        return []

    return no_folders


def batch_description(cases):
    return lambda _: json.dumps(portable(Batch.of(list(map(row_job, cases)), prefix())))


def code_of(script_name):
    script = ROOT / "scripts" / script_name
    return lambda _: {"code": code_fingerprint(script), **library_versions(script)}


def find_job(rule_name, wildcards):
    output = output_of(rule_name, wildcards)
    if output not in jobs_by_output():
        sys.exit(f"Cannot make {output}: no case of the configuration has that folder.")
    return jobs_by_output()[output]


@cache
def jobs_by_output():
    rows = (row_job(each) for each in plan.cases() if not each.model.point)
    return {job.output: job for row in rows for job in row.with_earlier()}


@cache
def row_job(case):
    return plan_jobs(case, Layout.in_workflow(case, prefix()))["row"]


@cache
def prefix():
    """That of a `module`."""
    return Path(rules.download.output[0]).parents[2]


def output_of(rule_name, wildcards):
    return Path(apply_wildcards(getattr(rules, rule_name).output[0], wildcards))


def as_input(path):
    """Marked `local`, or a `module`'s prefix would be added a second time."""
    return local(str(path))


def make_again(outputs):
    """As --forcerun does. Snakemake has no public way, so pyproject.toml pins its version."""
    if IS_PLANNING:
        workflow.dag.forcefiles.update(map(str, outputs))


def growing(amount):
    """Megabytes or minutes. A job that a cluster killed for want of either gets twice as many."""
    return (lambda wildcards, attempt: amount * 2 ** (attempt - 1)) if MAY_SUBMIT else amount


def case_group(part):
    """A case is one job on a cluster, unless it has shards, an attached board or a template."""

    def name(wildcards):
        case = cases_by_folder()[wildcards.benchmark, wildcards.model, wildcards.board]
        is_split = case.shards > 1 or case.is_attached or case.model.options.template
        return part if is_split else "case"

    return name if MAY_SUBMIT else None


@cache
def cases_by_folder():
    return {tuple(each.wildcards.values())[:3]: each for each in plan.cases()}
