// Twite's C++ interface: a header-only layer over twite.h, for C++17 and later.
//
// Objects free what they own, and can be moved but not copied. Every failure throws twite::Error.
// twite.h has the contract of each call, and `handle()` leads back to it.
#ifndef TWITE_TWITE_HPP
#define TWITE_TWITE_HPP

#include "cpp/agent.hpp"
#include "cpp/benchmark.hpp"
#include "cpp/core.hpp"
#include "cpp/descriptions.hpp"
#include "cpp/devices.hpp"
#include "cpp/diff.hpp"
#include "cpp/doctor.hpp"
#include "cpp/export.hpp"
#include "cpp/image.hpp"
#include "cpp/limits.hpp"
#include "cpp/log.hpp"
#include "cpp/model.hpp"
#include "cpp/network.hpp"
#include "cpp/quantizer.hpp"
#include "cpp/tensors.hpp"
#include "cpp/training.hpp"
#include "twite.h"

#endif  // TWITE_TWITE_HPP
