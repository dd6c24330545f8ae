"""Names what a picture shows, with microsoft/resnet-50 from Hugging Face."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import skimage.data
import torch
from compare import compare_with_onnxruntime
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification

import stoker

REPOSITORY = "microsoft/resnet-50"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "picture", nargs="?", help="the default is Stefan van der Walt's cat, from scikit-image"
    )
    parser.add_argument("--device")
    args = parser.parse_args()

    picture = Image.open(args.picture).convert("RGB") if args.picture else skimage.data.chelsea()
    pixels = AutoImageProcessor.from_pretrained(REPOSITORY)(picture, return_tensors="pt").pixel_values.numpy()
    model = AutoModelForImageClassification.from_pretrained(REPOSITORY, return_dict=False)

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder) / "resnet-50.onnx"
        torch.onnx.export(model, (torch.from_numpy(pixels),), path, input_names=["pixels"], dynamo=False)

        engine = stoker.build(path, device=args.device)
        logits = engine(pixels)
        compare_with_onnxruntime(path, {"pixels": pixels}, logits)

    odds = np.exp(logits[0] - logits.max())
    for label in np.argsort(-odds)[:3]:
        print(f"{odds[label] / odds.sum():6.1%}  {model.config.id2label[int(label)]}")


if __name__ == "__main__":
    main()
