"""`handful evaluate`."""

from handful.cli import options
from handful.cli.console import print_json, tell, tell_unreadable
from handful.cli.predict import open_model


def evaluate(
    model_file: options.ModelFile,
    data: options.Data,
    backbone: options.BackboneCopy = None,
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Measure a model's error on labelled images."""
    from handful import evaluation
    from handful.images import collect
    from handful.trust.error import verdict

    model, machine = open_model(model_file, backbone, device)
    result = evaluation.evaluate(model, collect(data, split="test"), machine)

    tell_unreadable(result.examples.unreadable)
    for note in result.notes:
        tell(note)
    classes = result.class_errors()
    sentence = verdict(result.error, len(model.classes), measured=True)
    if json:
        print_json(
            {
                "images": int(result.counted.sum()),
                "trained_on": int(result.trained_on.sum()),
                "unreadable": [name for name, _ in result.examples.unreadable],
                "error": result.error,
                "verdict": sentence,
                "classes": {
                    name: {"images": count, "error": rate} for name, (count, rate) in classes.items()
                },
                "notes": result.notes,
            }
        )
        return
    print(sentence)
    print("   error  images  class")
    for name, (count, rate) in classes.items():
        print(f"  {rate:6.1%}  {count:6,}  {name}")
