import sys

from coach.deferred_imports import imports_deferred


def test_a_deferred_module_loads_on_first_use(tmp_path, monkeypatch):
    (tmp_path / "heavy").mkdir()
    (tmp_path / "heavy" / "__init__.py").write_text("SIZE = 1")
    (tmp_path / "heavy" / "part.py").write_text("from heavy import SIZE\nDOUBLE = 2 * SIZE")
    monkeypatch.syspath_prepend(tmp_path)
    with imports_deferred("heavy", "heavy.part", "sys"):
        import heavy.part as part
    assert "heavy" not in sys.modules and "sys" in sys.modules
    assert part.DOUBLE == 2
    assert sys.modules["heavy"].__file__ == str(tmp_path / "heavy" / "__init__.py")
