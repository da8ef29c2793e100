/* Pictures and camera frames to tensors. Part of <twite/twite.h>, which has the conventions.
 *
 * The steps are: crop, rotate, mirror, choose the channels, fit, normalize. Up to the last, the
 * result is that of Pillow 13, to the bit: `crop`, `transpose`, `convert`, and then `resize`,
 * `ImageOps.fit` or `ImageOps.pad` with BILINEAR, which averages when it shrinks. */
#ifndef TWITE_C_IMAGE_H
#define TWITE_C_IMAGE_H

#include "core.h"
#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Pixels ---------------------------------------------------------------------------------- */

/* A pixel's bytes, in their order in memory. Alpha is ignored. */
typedef int32_t twite_pixel_format;
enum {
  TWITE_PIXEL_RGB = 0,
  TWITE_PIXEL_BGR = 1,
  TWITE_PIXEL_RGBA = 2,
  TWITE_PIXEL_BGRA = 3, /* The same as integers 0xAARRGGBB, as Java has them. */
  TWITE_PIXEL_GRAY = 4
};

/* How YUV stands for RGB. Each level is within 1 of the standard's formula. */
typedef int32_t twite_yuv_encoding;
enum {
  TWITE_YUV_BT601_FULL = 0,    /* JPEG, and Android's cameras. */
  TWITE_YUV_BT601_LIMITED = 1, /* Video, in which black is 16 and white is 235. */
  TWITE_YUV_BT709_FULL = 2,
  TWITE_YUV_BT709_LIMITED = 3 /* Most HD video. */
};

/* Where a picture is in the caller's memory, and which way is up. It copies nothing, so the memory
 * must be valid whenever the picture is converted. Coordinates are those of that memory: before any
 * rotation, from the top left corner. A picture has at most 2^28 pixels, and 2^24 along a side. */
typedef struct twite_pixels twite_pixels;

TWITE_API twite_status twite_pixels_create(twite_pixels** pixels);
TWITE_API void twite_pixels_destroy(twite_pixels* pixels);

/* Rows are `row_stride` bytes apart, or adjacent for 0. The last row needs no padding. This call
 * and the next remove the crop, the rotation and the mirroring. */
TWITE_API twite_status twite_pixels_set_packed(twite_pixels* pixels, twite_pixel_format format,
                                               int32_t width, int32_t height, const void* data,
                                               size_t bytes, size_t row_stride);

/* YUV 4:2:0, in which one U and one V serve 2x2 pixels. Each array has three entries: Y, U, V. The
 * strides are in bytes, from a sample to the one below it and to the one on its right. So I420,
 * YV12, NV12, NV21 and Android's YUV_420_888 all fit. A plane may end with its last sample. */
TWITE_API twite_status twite_pixels_set_yuv420(twite_pixels* pixels, twite_yuv_encoding encoding,
                                               int32_t width, int32_t height,
                                               const void* const* planes, const size_t* bytes,
                                               const size_t* row_strides,
                                               const size_t* pixel_strides);

/* Keeps the pixels from `left` and `top` up to, but not including, `right` and `bottom`. */
TWITE_API twite_status twite_pixels_set_crop(twite_pixels* pixels, int32_t left, int32_t top,
                                             int32_t right, int32_t bottom);

/* Turns the picture clockwise by a multiple of 90 degrees. Then, if `mirrored` is not 0, left and
 * right change places. */
TWITE_API twite_status twite_pixels_set_orientation(twite_pixels* pixels, int32_t degrees,
                                                    int32_t mirrored);

/* ---- Converters ------------------------------------------------------------------------------ */

/* What to do when the picture's proportions are not the tensor's. */
typedef int32_t twite_image_fit;
enum {
  TWITE_IMAGE_STRETCH = 0,
  TWITE_IMAGE_CENTER_CROP = 1, /* Keeps the largest part in the middle that has them. */
  TWITE_IMAGE_LETTERBOX = 2    /* Keeps everything, with a bar of padding on each of two sides. */
};

typedef int32_t twite_image_channels;
enum { TWITE_IMAGE_RGB = 0, TWITE_IMAGE_BGR = 1, TWITE_IMAGE_GRAY = 2 };

typedef int32_t twite_image_layout;
enum { TWITE_IMAGE_NCHW = 0, TWITE_IMAGE_NHWC = 1 };

/* The defaults are the first value of each list above, and float32 from 0 to 1. */
typedef struct twite_image_converter twite_image_converter;

TWITE_API twite_status twite_image_converter_create(int32_t width, int32_t height,
                                                    twite_image_converter** converter);
TWITE_API void twite_image_converter_destroy(twite_image_converter* converter);

/* Starts from a model's input, or from its only one for "". That gives the size, the layout,
 * whether it is gray, the type, the quantization, and the normalization if the file has one. */
TWITE_API twite_status twite_image_converter_create_for_input(const twite_model* model,
                                                              const char* name,
                                                              twite_image_converter** converter);

TWITE_API twite_status twite_image_converter_set_fit(twite_image_converter* converter,
                                                     twite_image_fit fit);

/* A centre crop keeps this part of each side: above 0, and at most 1, which is the default. */
TWITE_API twite_status twite_image_converter_set_crop_fraction(twite_image_converter* converter,
                                                               double fraction);

/* The colour of a letterbox's bars, before normalization, as 0xRRGGBB. The default is black. */
TWITE_API twite_status twite_image_converter_set_padding(twite_image_converter* converter,
                                                         uint32_t color);

TWITE_API twite_status twite_image_converter_set_channels(twite_image_converter* converter,
                                                          twite_image_channels channels);
TWITE_API twite_status twite_image_converter_set_layout(twite_image_converter* converter,
                                                        twite_image_layout layout);

/* A float type, or uint8, which holds the levels as they are. With a quantization, any integer
 * type of 8 or 16 bits. */
TWITE_API twite_status twite_image_converter_set_dtype(twite_image_converter* converter,
                                                       twite_dtype dtype);

/* What black and white become. The default is 0 and 1, or 0 and 255 if a mean or a deviation is
 * above 1. */
TWITE_API twite_status twite_image_converter_set_range(twite_image_converter* converter,
                                                       double black, double white);

/* Each value then becomes (value - mean) / deviation. `count` is 1, or 3 for one of each for each
 * of the tensor's channels, in its order. */
TWITE_API twite_status twite_image_converter_set_normalization(twite_image_converter* converter,
                                                               const double* mean,
                                                               const double* deviation,
                                                               size_t count);

/* Last, each value is quantized: see twite_quantization. Bytes get the levels as they are, less 128
 * for int8, if the range is the default or 0 to 255 and there is no normalization. They also do if
 * that is within one step of the formula, as with a mean and a deviation of 127.5 and a scale of
 * 1/128. */
TWITE_API twite_status twite_image_converter_set_quantization(twite_image_converter* converter,
                                                              float scale, int32_t zero_point);

/* The type and shape of one picture's tensor. `shape` has room for 4 sizes. The first is a batch of
 * 1, unless the converter was made for an input with 3 axes. */
TWITE_API twite_status twite_image_converter_get_shape(const twite_image_converter* converter,
                                                       twite_dtype* dtype, int64_t* shape,
                                                       size_t* rank);

/* The size of one picture's tensor. Fails if the settings contradict each other. */
TWITE_API twite_status twite_image_converter_get_bytes(const twite_image_converter* converter,
                                                       size_t* bytes);

/* Writes the tensor's elements to `data`, which has `bytes` as above and lies apart from the
 * picture. This changes the converter, so each thread needs its own. It allocates nothing when it
 * is repeated for pictures of one size and orientation. A failure writes nothing. */
TWITE_API twite_status twite_image_converter_convert(twite_image_converter* converter,
                                                     const twite_pixels* pixels, void* data,
                                                     size_t bytes);

/* Moves `count` points, each an x and a y, from the tensor to where they are in the picture's
 * memory, such as the corners of what a detector found. In both, the top left pixel reaches from
 * (0, 0) to (1, 1). It reads no pixel. */
TWITE_API twite_status twite_image_converter_map_points(const twite_image_converter* converter,
                                                        const twite_pixels* pixels, float* points,
                                                        size_t count);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_IMAGE_H */
