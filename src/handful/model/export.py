"""A whole model as one ONNX graph, traced from the code that `predict` runs."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from handful import __version__
from handful.errors import InputError
from handful.features.batch import Batch
from handful.features.extractor import extracted_as
from handful.features.machine import Machine
from handful.features.registry import ImageView, look_up
from handful.graphs import Array, Tensor, required, take
from handful.graphs.tracing import trace
from handful.images.preparation import Preparation
from handful.model.fitted import Model
from handful.model.status import STATUS_OF_DOUBT, STATUSES, decisions

INPUT = "image"


def exported(model: Model, machine: Machine) -> onnx.ModelProto:
    check_exportable(model)
    plan = Batch(model.preparation, model.extractor, replace(machine, device="cpu", cache=None))
    graph = trace(lambda image: _outputs(model, plan, image), [Tensor(INPUT, np.uint8, (None,) * 3)])
    for axis, name in zip(
        graph.graph.input[0].type.tensor_type.shape.dim, ("rows", "columns", "bands"), strict=True
    ):
        axis.dim_param = name
    graph.producer_version = __version__
    facts = {"classes": json.dumps(model.classes), "statuses": json.dumps(STATUSES)}
    onnx.helper.set_model_props(graph, facts | {"verdict": "\n".join(model.verdicts())})
    return graph


def check_exportable(model: Model) -> None:
    intensity, recipe = model.preparation.intensity, model.recipe
    if not intensity.takes_8_bit:
        values = "raw radar magnitudes" if intensity.radar else "values of more than 8 bits"
        raise InputError(
            f"This model cannot be exported: it learned from {values}, and an exported file takes 8-bit "
            "pixels. Convert the images to 8 bits, by one rule that your program can apply too, and fit on "
            "those."
        )
    if any(len(term) > 1 for term in model.preparation.band_terms):
        raise InputError(
            "This model cannot be exported: its --bands joins I and Q bands, which an exported file does "
            "not. Store their magnitudes as 8-bit bands, and fit on those."
        )
    sources = [extracted_as(look_up(key)[1]) for key in model.view_keys]
    if any(isinstance(view, ImageView) and not view.traceable for view in sources):
        if recipe.pretrained and not (recipe.features or "").startswith("scene"):
            remedy = "Fit it again with this release, whose same recipe does without."
        else:
            remedy = "Fit with the default backbone or, for a small file, with --features hog or pixels."
        raise InputError(
            f"This model cannot be exported: it uses the scene descriptor, which is no graph. {remedy}"
        )


def _outputs(model: Model, plan: Batch, image: Tensor) -> dict[str, Array]:
    levels = _chosen_bands(image, model.preparation)
    look = plan.look_into(model.preparation.like_training(levels)) if model.extractor.detail else None
    scores = model.scores(plan.features_of([model.preparation.framed(levels)], look))
    decided = decisions(model, scores)
    outputs = {
        "probabilities": scores.probabilities.reshape(len(model.classes)).astype(np.float32),
        "status": take(STATUS_OF_DOUBT, decided.doubts).reshape(()),
    }
    if model.catch:
        outputs["label"] = decided.best.reshape(())
    if scores.anomaly is not None:
        outputs["anomaly"] = scores.anomaly.reshape(()).astype(np.float32)
    if look:
        outputs["map"] = look.heat().astype(np.float32)
    return outputs


def _chosen_bands(image: Tensor, preparation: Preparation) -> Any:
    """With a known number of bands. Grey has three equal ones, which give the same features as one."""
    rows, columns, given = image.shape
    learned = preparation.intensity.bands
    if preparation.band_terms:
        bands = np.ravel(preparation.band_terms)
        fits, need = given > bands.max(), f"at least {bands.max() + 1} bands"
    elif learned in (1, 3):
        bands = np.minimum(np.arange(3), given - 1)
        fits, need = (given == 1) | (given == 3), "1 band (grey) or 3 (RGB), and no alpha"
    else:
        bands, fits, need = np.arange(learned), given == learned, f"{learned} bands"
    # The check is on the places, since passing the image through it would copy the image.
    bands = required(
        bands, fits & (rows * columns > 0), f"the image must be (rows, columns, bands) with {need}"
    )
    return image.reshape(-1, given).T[bands].T.reshape(rows, columns, len(bands))
