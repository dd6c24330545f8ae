"""Whole architectures against PyTorch, with seeded weights. Most are shrunk or take small inputs."""

import io
import warnings

import pytest
import torch
import torchvision
from torch import nn

import stoker
from bench.models import SUITE, Size
from bench.models.suite import measure_batch_norms, vary_constant_parameters
from script_checks import scripted
from torch_checks import assert_close, exported, run, traced

pytestmark = pytest.mark.models

# One of each family, and the side of its input.
TORCHVISION = {
    "alexnet": 96, "convnext_tiny": 64, "densenet121": 64, "efficientnet_b0": 64, "efficientnet_v2_s": 64,
    "googlenet": 64, "inception_v3": 107, "maxvit_t": 224, "mnasnet0_5": 64, "mobilenet_v2": 64,
    "mobilenet_v3_small": 64, "regnet_x_400mf": 64, "regnet_y_400mf": 64, "resnet18": 64,
    "resnext50_32x4d": 64, "shufflenet_v2_x0_5": 64, "squeezenet1_1": 64, "swin_t": 64, "swin_v2_t": 64,
    "vgg11_bn": 64, "vit_b_32": 224, "wide_resnet50_2": 64, "deeplabv3_mobilenet_v3_large": 97,
    "fcn_resnet50": 65, "lraspp_mobilenet_v3_large": 97,}  # fmt: skip

TIMM = [
    "beit_base_patch16_224", "cait_xxs24_224", "coat_lite_tiny", "coatnet_nano_rw_224", "convit_tiny",
    "convnextv2_atto", "crossvit_tiny_240", "cspresnet50", "deit_tiny_distilled_patch16_224", "dla34",
    "edgenext_xx_small", "efficientformerv2_s0", "eva02_tiny_patch14_224", "fastvit_t8", "focalnet_tiny_srf",
    "ghostnet_050", "halonet26t", "hrnet_w18_small", "levit_128s", "gmixer_12_224", "mobilevit_xxs",
    "nf_regnet_b0", "pit_ti_224", "poolformer_s12", "pvt_v2_b0", "resnest14d", "tf_efficientnet_lite0",
    "tiny_vit_5m_224", "twins_svt_small", "xcit_nano_12_p16_224",]  # fmt: skip

SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
TEXT = SMALL | {"vocab_size": 100, "use_cache": False}
TRANSFORMERS = {
    "bart": TEXT
    | {"decoder_layers": 2, "decoder_attention_heads": 4, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128},
    "clip_vision_model": SMALL | {"image_size": 64},
    "deberta-v2": TEXT | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_buckets": 8},
    "distilbert": TEXT | {"hidden_dim": 128},
    "gemma2": TEXT | {"num_key_value_heads": 2, "head_dim": 16, "sliding_window": 8},
    "llama": TEXT | {"num_key_value_heads": 2},
    "modernbert": TEXT | {"pad_token_id": 0, "local_attention": 8},
    "roberta": TEXT,
    "t5": TEXT | {"d_ff": 128, "d_kv": 16},
    "wav2vec2": SMALL | {"conv_dim": [32] * 7},
}


def save(form, module, inputs):
    with warnings.catch_warnings(action="ignore"):
        if form == "traced":
            return traced(module, inputs)
        if form == "scripted":
            return scripted(module)
        return exported(module, inputs, decompose=form == "decomposed")


def check(device, form, module, inputs):
    file = save(form, module, inputs)
    with torch.no_grad():
        expected = (torch.jit.load(io.BytesIO(file)) if form == "scripted" else module)(*inputs)
    outputs = expected.values() if isinstance(expected, dict) else [getattr(expected, "logits", expected)]
    assert all(output.isfinite().all() and output.std() > 0 for output in outputs)
    assert_close(run(stoker.Module(file, device=device), *inputs), expected, 1e-3)


def settled(module, shape):
    """Gives it weights and statistics that would show a mistake, and inputs for it."""
    vary_constant_parameters(module.eval())
    measure_batch_norms(module, {"images": torch.randn(4, *shape)})
    return module, (torch.randn(1, *shape),)


@pytest.mark.parametrize("form", ["exported", "decomposed"])
@pytest.mark.parametrize("name", SUITE)
def test_suite(device, name, form):
    check(device, form, SUITE[name].create(), tuple(SUITE[name].inputs(Size()).values()))


@pytest.mark.parametrize("name", ["mobilenet_v2", "minilm_l6"])
def test_one_plan_takes_the_sizes_that_were_exported(device, name):
    model = SUITE[name]
    module, inputs = model.create(), tuple(model.inputs(Size(batch=2)).values())
    axes = {0: torch.export.Dim("batch", max=8)} | (
        {1: torch.export.Dim("length", max=256)} if model.is_text else {}
    )
    engine = stoker.build(
        exported(module, inputs, dynamic_shapes=[axes] * len(inputs)), device=device, tune=False
    )
    assert engine.is_async
    for size in (Size(1, 7), Size(3, 200)):
        inputs = model.inputs(size).values()
        assert_close(run(engine, *inputs), module(*inputs), 1e-3)


@pytest.mark.parametrize("form", ["exported", "traced", "scripted"])
@pytest.mark.parametrize("name", TORCHVISION)
def test_torchvision(device, name, form):
    torch.manual_seed(0)
    options = (
        {"weights_backbone": None}
        if name in torchvision.models.list_models(torchvision.models.segmentation)
        else {}
    )
    options |= {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
    side = TORCHVISION[name]
    check(device, form, *settled(torchvision.models.get_model(name, **options), (3, side, side)))


@pytest.mark.parametrize("form", ["exported", "traced"])
@pytest.mark.parametrize("name", TIMM)
def test_timm(device, name, form):
    import timm

    torch.manual_seed(0)
    module = timm.create_model(name, num_classes=10)
    is_fixed = module.pretrained_cfg.get("fixed_input_size") or name.startswith("halonet")
    check(device, form, *settled(module, module.pretrained_cfg["input_size"] if is_fixed else (3, 96, 96)))


class FirstOutput(nn.Module):
    __module__ = "models"  # TorchScript cannot name a class in a folder called "import".

    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


@pytest.mark.parametrize("form", ["exported", "decomposed", "traced"])
@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformers(device, name, form):
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(0)
    model = AutoModel.from_config(AutoConfig.for_model(name, **TRANSFORMERS[name])).eval()
    vary_constant_parameters(model)
    text = {
        "input_ids": torch.randint(3, 100, (2, 20)),
        "attention_mask": (torch.arange(20) < torch.tensor([[20], [13]])).long(),
    }
    inputs = {
        "input_ids": text
        | ({"decoder_input_ids": torch.randint(3, 100, (2, 7))} if model.config.is_encoder_decoder else {}),
        "pixel_values": {"pixel_values": torch.randn(2, 3, 64, 64)},
        "input_values": {"input_values": torch.randn(2, 4000)},
    }[model.main_input_name]
    check(device, form, FirstOutput(model, list(inputs)).eval(), tuple(inputs.values()))
