"""Draws what `diagnostics` computes. Mappings go from a label to one encoder's result."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from handful.autoencoders.diagnostics import Energy
from handful.autoencoders.encoder import History
from handful.errors import InputError

SIZE = (6, 3.4)


def plot_spectra(spectra: Mapping[str, ArrayLike]) -> Figure:
    """Singular values by rank, from results of `jacobian_spectrum`."""
    figure, axes = new_plot("rank", "singular value of the Jacobian")
    for label, spectrum in spectra.items():
        axes.semilogy(np.arange(1, np.size(spectrum) + 1), spectrum, label=label)
    add_legend(axes)
    return figure


def plot_contraction(ratios: Mapping[str, ArrayLike], *, radii: ArrayLike | None = None) -> Figure:
    """The contraction ratio against the radius.

    Results of `contraction_ratios` know their radii. Other arrays, such as a mean over seeds, need `radii`.
    """
    figure, axes = new_plot("radius", "contraction ratio")
    for label, ratio in ratios.items():
        if (own_radii := getattr(ratio, "radii", None) if radii is None else radii) is None:
            raise InputError(f"The ratios of {label!r} do not say where they were measured. Give radii=.")
        axes.semilogx(own_radii, np.asarray(ratio), label=label)
    axes.set_ylim(bottom=0)
    add_legend(axes)
    return figure


def plot_losses(histories: Mapping[str, History]) -> Figure:
    figure, axes = new_plot("step", "reconstruction loss (nats)")
    for label, history in histories.items():
        axes.plot(history.steps, history.reconstruction, label=label)
    add_legend(axes)
    return figure


def plot_energy(energies: Mapping[str, Energy]) -> Figure:
    """Each mark is the mean over rows, and its bar spans them all."""
    figure, axes = new_plot("divergence of r(x) - x; the condition holds left of 0", "")
    for index, decoder in enumerate(Energy._fields):
        values = [energy[index] for energy in energies.values()]
        heights = np.arange(len(values)) + 0.2 * index - 0.1
        axes.hlines(heights, [v.min() for v in values], [v.max() for v in values], color=f"C{index}")
        axes.plot([v.mean() for v in values], heights, "o", label=decoder.replace("_", " "))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(energies)), list(energies), parse_math=False)
    axes.invert_yaxis()
    add_legend(axes)
    return figure


def plot_filters(
    filters: Mapping[str, np.ndarray], shape: tuple[int, ...] | None = None, count: int = 14
) -> Figure:
    """One strip per encoder. `shape` is an image's, by default square. Grey is zero; each tile is scaled."""
    strips = {}
    for label, weights in filters.items():
        peaks = np.abs(weights[:count]).max(axis=1, keepdims=True)
        strips[label] = 0.5 + 0.5 * weights[:count] / np.maximum(peaks, 1e-12)
    return _strips(strips, shape)


def plot_reconstructions(
    decoded: Mapping[str, np.ndarray],
    shape: tuple[int, ...] | None = None,
    originals: ArrayLike | None = None,
    count: int = 14,
) -> Figure:
    """One strip per encoder, on one scale, below a strip of the `originals` if they are given."""
    strips = {**({} if originals is None else {"input": np.asarray(originals)}), **decoded}
    if any(np.ndim(rows) != 2 for rows in strips.values()):
        raise InputError(
            "Give matrices with a row for each image. model.extract(images) makes the originals."
        )
    scale = next(iter(strips.values()))[:count]
    low, span = scale.min(), np.ptp(scale) or 1
    return _strips({label: (rows[:count] - low) / span for label, rows in strips.items()}, shape)


def new_plot(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=SIZE, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def add_legend(axes: Axes) -> None:
    for text in axes.legend(
        loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False
    ).get_texts():
        text.set_parse_math(False)


def _image_shape(values: int, shape: tuple[int, ...] | None) -> tuple[int, ...]:
    """The rows and columns of a picture of so many values: as given, or else square in grey or in colour."""
    shapes = [shape[:2]] if shape else [(math.isqrt(values // bands),) * 2 for bands in (1, 3)]
    for rows, columns in shapes:
        if rows * columns and values % (rows * columns) == 0 and (shape or values // rows**2 in (1, 3)):
            return rows, columns
    raise InputError(f"Rows of {values} values are no pictures of that shape. Give shape=(rows, columns).")


def _strips(strips: Mapping[str, np.ndarray], shape: tuple[int, ...] | None) -> Figure:
    tiles = max(len(rows) for rows in strips.values())
    figure = Figure(figsize=(1.5 + 0.55 * tiles, 0.1 + 0.6 * len(strips)), layout="constrained")
    for axes, (label, rows) in zip(
        figure.subplots(len(strips), squeeze=False)[:, 0], strips.items(), strict=True
    ):
        images = rows.clip(0, 1).reshape(len(rows), *_image_shape(rows.shape[1], shape), -1)
        images = images if images.shape[3] == 3 else images.mean(axis=3, keepdims=True)
        spaced = np.pad(images, [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=1)
        axes.imshow(np.hstack(list(spaced)), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        axes.set_axis_off()
        axes.text(-0.01, 0.5, label, transform=axes.transAxes, ha="right", va="center", parse_math=False)
    return figure
