import importlib
import sys

from coach.deferred_imports import imports_deferred


def test_a_deferred_module_loads_on_first_use(tmp_path, monkeypatch):
    (tmp_path / "heavy").mkdir()
    (tmp_path / "heavy" / "__init__.py").write_text("SIZE = 1")
    (tmp_path / "heavy" / "part.py").write_text("from heavy import SIZE\nDOUBLE = 2 * SIZE")
    monkeypatch.syspath_prepend(tmp_path)
    with imports_deferred("heavy.part", "sys"):
        import heavy.part as part
    assert "heavy.part" not in sys.modules and "sys" in sys.modules
    assert part.DOUBLE == 2
    assert sys.modules["heavy.part"].__file__ == str(tmp_path / "heavy" / "part.py")


def test_a_module_of_a_deferred_package_can_be_imported(tmp_path, monkeypatch):
    (tmp_path / "bulky").mkdir()
    (tmp_path / "bulky" / "__init__.py").write_text("SIZE = 1")
    (tmp_path / "bulky" / "part.py").write_text("from bulky import SIZE")
    monkeypatch.syspath_prepend(tmp_path)
    with imports_deferred("bulky"):
        assert importlib.import_module("bulky.part").SIZE == 1
