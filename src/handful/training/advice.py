"""Tells when `--effort best` is likely to be worth its download."""

from handful.features.registry import look_up
from handful.model import Model

LEAST_ERROR = 0.05
LEAST_BACKBONE_SHARE = 0.6
LEAST_SIDE = 100  # pixels
BEST_ADVICE = (
    "--effort best would probably lower the error on images like these, most of all if the classes have "
    "everyday names. It downloads 1.5 GB once, and takes about twice as long."
)


def best_would_help(model: Model) -> bool:
    """SigLIP knows photos and pages. It adds little where shape or fine detail tells the classes apart."""
    recipe, preparation = model.recipe, model.preparation
    if recipe.features or recipe.effort == "best" or model.extractor.detail or model.error.estimate is None:
        return False
    by_backbone = sum(share for key, share in model.shares.items() if look_up(key)[0])
    return (
        model.error.estimate >= LEAST_ERROR
        and by_backbone >= LEAST_BACKBONE_SHARE
        and preparation.typical_side >= LEAST_SIDE
        and preparation.intensity.bands <= 3
        and not preparation.radar
    )
