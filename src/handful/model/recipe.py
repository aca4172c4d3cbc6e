"""What a model was fitted by. Imports nothing heavy."""

import msgspec

from handful.autoencoders.spec import EncoderSpec

ANOMALOUS = "anomalous"  # a detector's other label, and the name in `catch` for all but the normal class


class Recipe(msgspec.Struct, frozen=True):
    """With `features`, one view and a logistic head, as in the papers; otherwise the fusion of many views."""

    effort: str = "normal"
    pretrained: bool = True
    features: str | None = None
    encoder: EncoderSpec | None = None
    crop: int | None = None
    size: int | None = None
    bands: str | None = None
    seed: int = 0
    normal: str | None = None
    catch: tuple[tuple[str, float], ...] = ()  # a class, and the share of it to catch
    classes: tuple[tuple[str, str], ...] = ()  # a class, and the user's words for it, which may be none
    teacher: bool = False  # what the best effort adds only labels the pool
    float32: bool = False  # the backbones never run in reduced precision

    def describe(self, detector: bool = False) -> str:
        goals = (
            ["--teacher"] * self.teacher
            + ["--float32"] * self.float32
            + [f"--normal {self.normal}"] * bool(self.normal)
            + [f"--catch {name}={share:g}" for name, share in self.catch]
        )
        return ", ".join(["a detector of unusual patches" if detector else self._method(), *goals])

    def _method(self) -> str:
        if self.features is None:
            return f"fusion at {self.effort} effort{'' if self.pretrained else ', no pretrained backbone'}"
        if self.encoder is None:
            return f"{self.features}, then logistic regression"
        columns = ", one column per class" if self.encoder.columns == "per-class" else ""
        hidden = ",".join(map(str, self.encoder.hidden))
        return f"{self.features}, then {self.encoder.kind} ({hidden}{columns}), then logistic regression"
