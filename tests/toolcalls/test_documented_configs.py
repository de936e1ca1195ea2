"""The examples in the pages on eval configs work together."""

import re
from pathlib import Path

from pytest_paperlab.config.document import read_document
from pytest_paperlab.toolcalls.benchmark.publish import publish
from pytest_paperlab.toolcalls.config import envelope_from, load_eval_config
from pytest_paperlab.toolcalls.conversations.tasks import convert
from pytest_paperlab.toolcalls.launcher import hand_over
from pytest_paperlab.toolcalls.source import verify_source

from support.benchmarks import write_yaml
from support.launcher import BASE_CONFIG

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = {
    "building-benchmarks.md": ["chats.yaml"],
    "eval-config.md": ["eval_config.yaml", "direct.yaml"],
    "launcher.md": ["launcher.yaml"],
}


def test_the_examples(tmp_path):
    for page, names in EXAMPLES.items():
        blocks = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
        for name, block in zip(names, blocks, strict=True):
            (tmp_path / name).write_text(block)
    (tmp_path / "scoring-contract.md").touch()
    write_yaml(tmp_path / "base.yaml", BASE_CONFIG)

    publish(convert(tmp_path / "chats.yaml").tasks, tmp_path / "benchmark")
    config = load_eval_config(
        envelope_from(read_document(tmp_path / "direct.yaml")).eval_config_path
    )
    source = verify_source(config)
    assert config.non_publication_reasons == []
    assert [task.turn_policy for task in source.tasks] == ["missing_slot", "irrelevant"]
    launcher = envelope_from(read_document(tmp_path / "launcher.yaml"))
    assert hand_over(launcher, config, source).startswith("launcher_materialized")
