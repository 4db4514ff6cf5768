import ast
from pathlib import Path

import ringwise
from ringwise.cli.spelling import FLAGS, spelled_as_flags
from ringwise.exceptions import option


def test_every_option_that_the_library_names_has_a_flag():
    named = {
        node.args[0].value
        for file in Path(ringwise.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "option"
    }
    assert named == set(FLAGS)


def test_a_command_that_is_advised_can_be_pasted():
    with spelled_as_flags("my model"):
        assert option("model.forget({!r})", "a; b") == "ringwise forget 'my model' 'a; b'"
    assert option("model.forget({!r})", "a; b") == "model.forget('a; b')"
