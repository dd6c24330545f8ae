"""Models from `transformers`, wrapped to take and give plain tensors.

That library takes seconds to import, so only the functions that need it do so.
"""

from torch import Tensor, nn


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.model(values, attention_mask=mask)[0]


def bert(layers: int, width: int) -> nn.Module:
    from transformers import BertConfig, BertModel

    config = BertConfig(num_hidden_layers=layers, hidden_size=width, intermediate_size=4 * width)
    return FirstOutput(BertModel(config, add_pooling_layer=False))


def gpt2() -> nn.Module:
    from transformers import GPT2Config, GPT2LMHeadModel

    return FirstOutput(GPT2LMHeadModel(GPT2Config(use_cache=False)))


def whisper_encoder() -> nn.Module:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    return FirstOutput(WhisperEncoder(WhisperConfig()))
