"""The figures of one experiment."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from handful.autoencoders import plots
from handful.autoencoders.diagnostics import Energy
from handful.autoencoders.encoder import History
from handful.study.jobs import RADII
from handful.study.results import Outcome, Portrait
from handful.study.summary import Cell, Spread

Captioned = Iterator[tuple[str, Figure]]


def curves(outcome: Outcome, cells: Sequence[Cell]) -> Captioned:
    sizes = sorted({cell.size for cell in cells})
    if len(sizes) > 1:
        lines: dict[str, dict[int, Spread]] = {}
        for cell in cells:
            if cell.error:
                lines.setdefault(cell.method, {})[outcome.size_as_planned(cell.size)] = cell.error
        if lines:
            yield "Error against training size", _error_plot(lines, outcome.size_unit)
    for size in sizes:
        swept = {cell.method: _by_hidden_size(cell) for cell in cells if cell.size == size}
        if swept := {method: line for method, line in swept.items() if len(line) > 1}:
            caption = f"Error against hidden size, at {outcome.size_as_planned(size):,} {outcome.size_unit}"
            yield caption, _error_plot(swept, "hidden units per column")


def diagnostics(outcome: Outcome, cells: Sequence[Cell]) -> Captioned:
    portraits = {cell.method: run.portrait for cell in cells for run in cell.chosen if run.portrait}
    if not portraits:
        return
    spectra = {name: np.array(each.spectrum) for name, each in portraits.items()}
    yield "Jacobian spectrum", plots.plot_spectra(spectra)
    ratios = {name: each.contraction for name, each in portraits.items()}
    yield "Contraction ratio against radius", plots.plot_contraction(ratios, radii=RADII)
    energies = {name: Energy(*map(np.array, each.energy)) for name, each in portraits.items()}
    yield "Energy condition", plots.plot_energy(energies)
    losses = {name: _history(each) for name, each in portraits.items()}
    yield "Reconstruction loss during training", plots.plot_losses(losses)

    views = {method.name: (method.features, method.size) for method in outcome.experiment.methods}
    for view in dict.fromkeys(views[name] for name, each in portraits.items() if each.shape):
        alike = {name: each for name, each in portraits.items() if views[name] == view}
        first = next(iter(alike.values()))
        filters = {name: np.array(each.filters) for name, each in alike.items()}
        yield "Filters, from the strongest to the median", plots.plot_filters(filters, first.shape)
        decoded = {name: np.array(each.reconstructions) for name, each in alike.items()}
        yield "Reconstructions", plots.plot_reconstructions(decoded, first.shape, first.originals)


def _history(portrait: Portrait) -> History:
    return History(np.array(portrait.steps), np.array(portrait.losses), np.array(portrait.losses))


def _by_hidden_size(cell: Cell) -> dict[int, Spread]:
    """Empty unless the hidden size of a single layer is all that was swept."""
    if any(len(point.hidden) != 1 for point in cell.points):
        return {}
    if len({point.hidden for point in cell.points}) < len(cell.points):
        return {}
    return {point.hidden[0]: point.error for point in cell.points if point.error}


def _error_plot(lines: Mapping[str, Mapping[int, Spread]], x_label: str) -> Figure:
    figure, axes = plots.new_plot(x_label, "test error (%)")
    for label, line in lines.items():
        x = sorted(line)
        means = 100 * np.array([line[each].mean for each in x])
        deviations = 100 * np.array([line[each].deviation or 0 for each in x])
        (drawn,) = axes.semilogx(x, means, marker="o", markersize=3, label=label)
        axes.fill_between(
            x, means - deviations, means + deviations, color=drawn.get_color(), alpha=0.12, lw=0
        )
    ticks = sorted({each for line in lines.values() for each in line})
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks], fontsize="small")
    axes.minorticks_off()
    plots.add_legend(axes)
    return figure
