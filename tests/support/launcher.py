"""A Launcher envelope beside the scoring config of ``support.benchmarks``."""

from pytest_paperlab.config.document import read_document
from pytest_paperlab.toolcalls.config import envelope_from, load_eval_config
from pytest_paperlab.toolcalls.launcher import hand_over
from pytest_paperlab.toolcalls.source import verify_source

from support.benchmarks import write_envelope, write_yaml

BASE_CONFIG = {"defaults": [{"execution": "local"}, {"deployment": "none"}, "_self_"]}


def write_launcher_envelope(folder, dry_run=False, base=BASE_CONFIG, **keys):
    write_yaml(folder / "base.yaml", base)
    launcher = {
        "launcher_base_config_path": "base.yaml",
        "adapter_config_path": "nemo/adapter.yaml",
        "task_config_path": "nemo/task.yaml",
        "launcher_config_path": "nemo/launcher.yaml",
        "framework_build_dir": "nemo/pkg",
        "native_output_dir": "nemo/native",
        "launcher_output_dir": "nemo/jobs",
    }
    return write_envelope(
        folder,
        execution_backend="nemo_launcher",
        dry_run=dry_run,
        launcher=launcher | keys,
        gates=[{"metric": "task_success_rate", "min": 0.5}],
    )


def hand_over_in(folder, **keys):
    envelope = envelope_from(read_document(write_launcher_envelope(folder, **keys)))
    config = load_eval_config(envelope.eval_config_path)
    return hand_over(envelope, config, verify_source(config))
