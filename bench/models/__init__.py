"""The benchmark's models: public architectures with seeded random weights, on random inputs."""

from bench.models.suite import EXTRAS, MODELS, SUITE, UNSEEN, Inputs, Model, Size, outputs_of

__all__ = ["EXTRAS", "MODELS", "SUITE", "UNSEEN", "Inputs", "Model", "Size", "outputs_of"]
