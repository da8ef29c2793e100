"""Small networks of the kinds that torchvision lacks, each with its family's usual operators."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional


def conv_block(inputs: int, outputs: int, activation: nn.Module, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation)


class UNet(nn.Module):
    """Skip connections, with one transposed convolution and one bilinear step on the way up."""

    def __init__(self) -> None:
        super().__init__()
        self.down1 = conv_block(3, 12, nn.ReLU())
        self.down2 = conv_block(12, 24, nn.LeakyReLU(0.1))
        self.middle = nn.Sequential(
            nn.Conv2d(24, 48, 3, padding=2, dilation=2), nn.GroupNorm(4, 48), nn.ELU()
        )
        self.widen = nn.ConvTranspose2d(48, 24, 3, stride=2, padding=1, output_padding=1)
        self.up2 = conv_block(48, 24, nn.Mish())
        self.up1 = conv_block(36, 12, nn.ReLU())
        self.head = nn.Conv2d(12, 5, 1)

    def forward(self, image: Tensor) -> Tensor:
        skip1 = self.down1(image)
        skip2 = self.down2(functional.max_pool2d(skip1, 2))
        x = self.widen(self.middle(functional.avg_pool2d(skip2, 2)))
        x = self.up2(torch.cat([x, skip2], 1))
        x = functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(self.up1(torch.cat([x, skip1], 1))).softmax(1)


class Crnn(nn.Module):
    """A text recognizer: convolutions that collapse the height, then recurrence over the width."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            conv_block(1, 16, nn.Hardswish()),
            nn.MaxPool2d(2),
            conv_block(16, 32, nn.Hardswish()),
            nn.MaxPool2d(2, stride=(2, 1), padding=(0, 1)),
            conv_block(32, 48, nn.ReLU()),
            nn.AvgPool2d((8, 2)),
        )
        self.lstm = nn.LSTM(48, 32, bidirectional=True)
        self.gru = nn.GRU(64, 32)
        self.head = nn.Linear(32, 37)

    def forward(self, image: Tensor) -> Tensor:
        columns = self.features(image).squeeze(2).permute(2, 0, 1)
        return self.head(self.gru(self.lstm(columns)[0])[0]).log_softmax(2)


class Yolo(nn.Module):
    """A one-stage detector that decodes its boxes in the graph, on grids made from the shape."""

    BINS = 4
    CLASSES = 6

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            conv_block(12, 16, nn.SiLU(), 2), conv_block(16, 32, nn.SiLU(), 2)
        )
        self.branch = conv_block(16, 16, nn.SiLU())
        self.down = conv_block(48, 32, nn.SiLU(), 2)
        self.pooled = conv_block(96, 32, nn.SiLU())
        self.heads = nn.ModuleList(
            nn.Conv2d(channels, 4 * self.BINS + self.CLASSES, 1) for channels in (80, 32)
        )

    def forward(self, image: Tensor) -> Tensor:
        phases = [image[..., row::2, column::2] for row in (0, 1) for column in (0, 1)]
        left, right = self.stem(torch.cat(phases, 1)).chunk(2, 1)
        fine = torch.cat([left, right, right + self.branch(right)], 1)
        coarse = self.down(fine)
        pooled = functional.max_pool2d(coarse, 5, 1, 2)
        coarse = self.pooled(torch.cat([coarse, pooled, functional.max_pool2d(pooled, 5, 1, 2)], 1))
        fine = torch.cat([fine, functional.interpolate(coarse, scale_factor=2)], 1)
        levels = [self.decode(self.heads[0](fine), 8), self.decode(self.heads[1](coarse), 16)]
        return torch.cat(levels, 2)

    def decode(self, head: Tensor, stride: int) -> Tensor:
        batch, _, height, width = head.shape
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centres = torch.stack([columns, rows]).flatten(1).float() + 0.5
        bins, scores = head.flatten(2).split([4 * self.BINS, self.CLASSES], 1)
        weights = bins.reshape(batch, 4, self.BINS, -1).softmax(2)
        near, far = (weights * torch.arange(self.BINS).float().view(-1, 1)).sum(2).chunk(2, 1)
        boxes = torch.cat([centres - near, centres + far], 1) * stride
        return torch.cat([boxes / 128, scores.sigmoid()], 1)


def style_block(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.ReflectionPad2d(size // 2),
        nn.Conv2d(inputs, outputs, size, stride),
        nn.InstanceNorm2d(outputs, affine=True),
        nn.ReLU(),
    )


class Style(nn.Module):
    """Fast style transfer: reflection padding, instance norm and nearest upsampling."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(style_block(3, 16, 9), style_block(16, 32, 3, 2))
        self.residual = nn.Sequential(style_block(32, 32, 3), style_block(32, 32, 3))
        self.decode = nn.Sequential(
            nn.Upsample(scale_factor=2),
            style_block(32, 16, 3),
            nn.ReplicationPad2d(4),
            nn.Conv2d(16, 3, 9),
            nn.Tanh(),
        )

    def forward(self, image: Tensor) -> Tensor:
        x = self.encode(image)
        return self.decode(x + self.residual(x))


class SuperResolution(nn.Module):
    """A pixel shuffle that adds detail to a bicubic enlargement."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(
            nn.Conv2d(3, 20, 5, padding=2),
            nn.PReLU(20),
            nn.Conv2d(20, 27, 3, padding=1, padding_mode="circular"),
            nn.PixelShuffle(3),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.detail(image) + functional.interpolate(image, scale_factor=3, mode="bicubic")


class TwoStage(nn.Module):
    """A threshold, NMS and RoiAlign. torch.export cannot trace torchvision's own detectors."""

    def __init__(self) -> None:
        super().__init__()
        self.features = conv_block(3, 8, nn.ReLU(), stride=2)
        self.proposals = nn.Conv2d(8, 5, 3, stride=2, padding=1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(x)
        rows = self.proposals(features)[0].flatten(1).t()
        rows = rows[rows[:, 4] > 0.5]
        corners = rows[:, :2].sigmoid() * 40
        boxes = torch.cat([corners, corners + rows[:, 2:4].sigmoid() * 30], 1)
        boxes = boxes[torchvision.ops.nms(boxes, rows[:, 4], 0.4)[:10]]
        return boxes, torchvision.ops.roi_align(features, [boxes], 3, 0.5, aligned=True)


class Flow(nn.Module):
    """torchvision's optical flow, which samples with GridSample, on two pictures in one tensor."""

    def __init__(self) -> None:
        super().__init__()
        self.raft = torchvision.models.optical_flow.raft_small()

    def forward(self, x: Tensor) -> Tensor:
        return self.raft(x[:, :3], x[:, 3:], num_flow_updates=2)[-1]
