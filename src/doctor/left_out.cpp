// The only source that depends on what the configuration found: see twite_record_left_out.

#include "doctor/diagnosis.h"

namespace twite::checkup {

std::vector<LeftOut> left_out_parts() {
  return {
#include "left_out.inc"
  };
}

}  // namespace twite::checkup
