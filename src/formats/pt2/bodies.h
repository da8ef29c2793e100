// Reads graphs from their JSON.
#pragma once

#include "formats/json.h"
#include "formats/pt2/program.h"

namespace twite::pt2 {

Body read_body(const Json& graph, std::vector<Record>& records, const Cancellation& cancellation);

Record read_tensor_record(const Json& json);

}  // namespace twite::pt2
