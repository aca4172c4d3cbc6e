"""docs/reference.md has every public name, with its real signature and a word on each parameter."""

import inspect
import re

import pytest

import handful
from handful import autoencoders, errors, features
from handful.analysis.agreement import Agreement
from handful.analysis.checks import Finding
from handful.analysis.suggestions import Suggestion
from handful.autoencoders import diagnostics, plots
from handful.autoencoders.estimators import SingleLayer
from handful.autoencoders.fitting import fit_grid
from handful.model.prediction import Assessment
from handful.trust.error import ErrorEstimate

INTERNAL = {"new_plot", "add_legend", "shift_signs"}
ERRORS = dict(inspect.getmembers(errors, inspect.isclass))
EXPORTED = {name: getattr(each, name) for each in (handful, features, autoencoders) for name in each.__all__}
FUNCTIONS = {
    name: function
    for module in (diagnostics, plots)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
CALLABLES = {
    name: value
    for name, value in (EXPORTED | FUNCTIONS | {"fit_grid": fit_grid}).items()
    if callable(value) and name not in {*ERRORS, *INTERNAL}
}
ARGUMENTS = r"\(((?:[^()]|\([^()]*\))*)\)"


@pytest.fixture(scope="module")
def reference(open_page):
    return open_page("docs/reference.md").path.read_text(encoding="utf-8")


def parameters(function):
    found = inspect.signature(function).parameters
    return {name: (each.kind, each.default) for name, each in found.items() if name != "self"}


def stated_parameters(name, section):
    """From the signature in an indented block or a table's first column; None if there is none."""
    found = re.search(rf"^(?:    |\| (?:`[^`]*`, )*`){name}{ARGUMENTS}", section, re.MULTILINE)
    if not found:
        return None
    stated = parameters(eval(f"(lambda {found[1]}: None)"))
    return parameters(SingleLayer) | stated if stated.pop("shared", None) else stated


def check_call(name, function, section):
    stated, real = stated_parameters(name, section), parameters(function)
    assert stated == real, name
    in_order = [
        [key for key, (kind, _) in each.items() if kind.name != "KEYWORD_ONLY"] for each in (stated, real)
    ]
    assert in_order[0] == in_order[1], name
    assert [each for each in real if f"`{each}`" not in section] == [], name


def own_methods(value):
    """Not those that scikit-learn provides."""
    return {
        name: getattr(value, name)
        for base in getattr(value, "__mro__", ())
        if base.__module__.startswith("handful.")
        for name, member in vars(base).items()
        if inspect.isfunction(member) and not name.startswith("_") and member.__module__ == base.__module__
    }


def fitted_attributes(value):
    docstrings = [
        base.__doc__ or "" for base in getattr(value, "__mro__", ()) if "handful." in base.__module__
    ]
    return re.findall(r"^ *(\w+_) : ", "\n".join(docstrings), re.MULTILINE)


@pytest.mark.parametrize("name", CALLABLES)
def test_a_public_name_is_described_in_full(name, reference):
    sections = [each for each in reference.split("\n## ") if stated_parameters(name, each) is not None]
    assert len(sections) == 1
    value, section = CALLABLES[name], sections[0]
    for each, function in {name: value, **own_methods(value)}.items():
        check_call(each, function, section)
    assert [each for each in fitted_attributes(value) if f"`{each}`" not in section] == []


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_has_a_row(name, reference):
    assert f"\n| `{name}` |" in reference


@pytest.mark.parametrize("result", [Agreement, Assessment, ErrorEstimate, Finding, Suggestion])
def test_a_results_row_names_its_fields(result, reference):
    row = re.search(rf"^\| `{result.__name__}` \|.*", reference, re.MULTILINE)[0]
    assert [name for name in parameters(result).keys() - INTERNAL if f"`{name}`" not in row] == []
