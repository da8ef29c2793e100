"""Which models are exported, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import timm
import torchvision
from torch import nn
from twite.compare.suite import SUITE, networks

from zoo import small_nets

TORCHSCRIPT = ("torchscript",)
DYNAMO = ("dynamo",)
BOTH = TORCHSCRIPT + DYNAMO

Shape = tuple[int, ...]
Builder = Callable[[], nn.Module]


@dataclass(frozen=True)
class Entry:
    """One network. The axes on which its `shapes` differ are exported as dynamic."""

    build: Builder
    shapes: tuple[Shape, ...] = ((1, 3, 224, 224),)
    exporters: tuple[str, ...] = TORCHSCRIPT
    opset: int | None = None  # None leaves it to the exporter.
    damped: tuple[str, ...] = ()  # Parameters, by the ends of their names, that start small.


def vision(name: str, **options: object) -> Builder:
    return partial(torchvision.models.get_model, name, weights=None, **options)


def from_timm(name: str) -> Builder:
    return partial(timm.create_model, name, pretrained=False)


def segmenter(name: str) -> Builder:
    return vision(name, weights_backbone=None)


def detector(name: str, **options: object) -> Builder:
    """Keeps few boxes: among hundreds, some scores differ by less than rounding and swap places."""
    limit = "box_detections_per_img" if "rcnn" in name else "detections_per_img"
    return vision(name, weights_backbone=None, num_classes=3, **{limit: 20}, **options)


HEADLINE = {
    name: Entry(partial(networks.build, name), (network.shape,), BOTH)
    for name, network in SUITE.items()
    if network.dtype == "float32"
}

ANY_BATCH = ((2, 3, 224, 224), (1, 3, 224, 224))
ANY_SIZE = ((2, 3, 128, 160), (1, 3, 224, 224), (3, 3, 97, 131))
MULTIPLES_OF_32 = ((2, 3, 96, 128), (1, 3, 160, 64))
ONE_PHOTO = ((1, 3, 240, 320),)
ANY_PHOTO = (*ONE_PHOTO, (1, 3, 200, 150))
SMALL_PHOTOS = {"min_size": 240, "max_size": 320}
FEW_REGIONS = {"rpn_post_nms_top_n_test": 50, **SMALL_PHOTOS}
RCNN_HEADS = ("bn3.weight", "cls_score.weight", "bbox_pred.weight", "cls_logits.weight")

SWEEP = {
    "alexnet": Entry(vision("alexnet"), ANY_BATCH, opset=7),
    "resnet18": Entry(vision("resnet18"), ANY_SIZE, BOTH),
    "squeezenet1_0": Entry(vision("squeezenet1_0"), ANY_SIZE, opset=10),
    "densenet121": Entry(vision("densenet121"), opset=9),
    "googlenet": Entry(
        vision("googlenet", aux_logits=False, init_weights=False, transform_input=True),
        ANY_SIZE,
        opset=11,
    ),
    "shufflenet_v2": Entry(vision("shufflenet_v2_x0_5"), ANY_SIZE, BOTH),
    "mnasnet": Entry(vision("mnasnet0_5"), ANY_BATCH, opset=12),
    "mobilenet_v3": Entry(vision("mobilenet_v3_small"), ANY_SIZE, BOTH),
    "mobilenet_v3_opset11": Entry(vision("mobilenet_v3_small"), opset=11),
    "efficientnet": Entry(vision("efficientnet_b0"), ANY_SIZE, opset=13),
    "efficientnet_v2": Entry(vision("efficientnet_v2_s"), opset=15),
    "regnet_x": Entry(vision("regnet_x_400mf"), opset=14),
    "regnet_y": Entry(vision("regnet_y_400mf"), ANY_BATCH, opset=16),
    "resnext50": Entry(vision("resnext50_32x4d"), opset=17),
    "convnext": Entry(vision("convnext_tiny"), exporters=BOTH),
    "convnext_opset13": Entry(vision("convnext_tiny"), ANY_SIZE, opset=13),
    "vit": Entry(vision("vit_b_32"), ANY_BATCH, BOTH),
    "vit_tiny": Entry(
        partial(torchvision.models.VisionTransformer, 224, 32, 2, 3, 48, 96), ANY_BATCH
    ),
    "swin": Entry(vision("swin_t"), exporters=BOTH),
    "swin_v2": Entry(vision("swin_v2_t"), ((1, 3, 256, 256),), opset=17),
    "maxvit": Entry(vision("maxvit_t"), opset=17),
    "lraspp": Entry(segmenter("lraspp_mobilenet_v3_large"), ANY_SIZE, BOTH),
    "deeplabv3": Entry(segmenter("deeplabv3_mobilenet_v3_large"), ANY_SIZE, opset=13),
    # Undamped, ONNX Runtime's own optimization levels differ on this one by 7e-5.
    "fcn": Entry(segmenter("fcn_resnet50"), ((1, 3, 120, 160),), opset=11, damped=("bn3.weight",)),
    "ssdlite": Entry(detector("ssdlite320_mobilenet_v3_large"), ONE_PHOTO, opset=17),
    # Undamped, its scores round to 1, and their order is a matter of chance.
    "retinanet": Entry(
        detector("retinanet_resnet50_fpn", **SMALL_PHOTOS),
        ONE_PHOTO,
        opset=17,
        damped=("cls_logits.weight", "bbox_reg.weight"),
    ),
    "fcos": Entry(detector("fcos_resnet50_fpn", **SMALL_PHOTOS), ONE_PHOTO, opset=17),
    "faster_rcnn": Entry(detector("fasterrcnn_mobilenet_v3_large_320_fpn"), ONE_PHOTO, opset=17),
    "faster_rcnn_any_size": Entry(
        detector("fasterrcnn_mobilenet_v3_large_320_fpn"), ANY_PHOTO, opset=11
    ),
    "mask_rcnn": Entry(
        detector("maskrcnn_resnet50_fpn", **FEW_REGIONS), ANY_PHOTO, opset=17, damped=RCNN_HEADS
    ),
    "keypoint_rcnn": Entry(
        detector("keypointrcnn_resnet50_fpn", **FEW_REGIONS), ONE_PHOTO, opset=17, damped=RCNN_HEADS
    ),
    "two_stage": Entry(small_nets.TwoStage, ((1, 3, 64, 96), (1, 3, 75, 53)), BOTH),
    "raft": Entry(
        small_nets.Flow, ((1, 6, 128, 160),), opset=17, damped=("flow_head.conv2.weight",)
    ),
    "video_r3d": Entry(vision("r3d_18"), ((1, 3, 8, 56, 56), (2, 3, 4, 56, 56)), opset=17),
    "video_r2plus1d": Entry(vision("r2plus1d_18"), ((1, 3, 4, 56, 56),), DYNAMO),
    "ghostnet": Entry(from_timm("ghostnet_100"), ANY_BATCH, opset=13),
    "mobilevit": Entry(from_timm("mobilevit_xxs"), ((1, 3, 256, 256),), BOTH),
    "repvgg": Entry(from_timm("repvgg_a0"), ANY_SIZE, opset=12),
    "mobilenet_v4": Entry(from_timm("mobilenetv4_conv_small"), exporters=DYNAMO),
    "efficientnet_lite_same_padding": Entry(from_timm("tf_efficientnet_lite0"), ANY_SIZE, opset=13),
    "unet": Entry(small_nets.UNet, MULTIPLES_OF_32, BOTH),
    "crnn": Entry(small_nets.Crnn, ((2, 1, 32, 100), (1, 1, 32, 57))),
    "crnn_fixed": Entry(small_nets.Crnn, ((1, 1, 32, 100),), DYNAMO),
    "yolo": Entry(small_nets.Yolo, MULTIPLES_OF_32, BOTH),
    "style": Entry(small_nets.Style, ((2, 3, 64, 96), (1, 3, 75, 53)), BOTH),
    "style_opset9": Entry(small_nets.Style, ((1, 3, 64, 96),), opset=9),
    "super_resolution": Entry(small_nets.SuperResolution, ((2, 3, 24, 32), (1, 3, 37, 19)), BOTH),
}

GROUPS = {"models": HEADLINE, "sweep": SWEEP}
