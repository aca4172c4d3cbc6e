"""Runs an exported file as a program without handful would."""

import numpy as np
import onnxruntime


def assert_same_answers(model, file, images):
    """Returns the file's outputs by name, for each image."""
    session, found = onnxruntime.InferenceSession(file), []
    for image, answer in zip(images, model.assess(images), strict=True):
        values = session.run(None, {"image": np.atleast_3d(image)})
        found.append(outputs := dict(zip((each.name for each in session.get_outputs()), values, strict=True)))
        np.testing.assert_allclose(outputs["probabilities"], answer.probabilities, atol=1e-3)
        assert ["ok", "unsure", "unfamiliar"][outputs["status"]] == answer.status
        assert model.classes_[outputs.get("label", outputs["probabilities"].argmax())] == answer.label
        assert answer.anomaly is None or abs(outputs["anomaly"] - answer.anomaly) < 1e-3
    return found
