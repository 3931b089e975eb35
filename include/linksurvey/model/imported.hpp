#pragma once

#include "linksurvey/model/node.hpp"

namespace linksurvey::inline model {

/// Stands for the chassis of an imported run, which no log names. That makes a hardware class of its own, so
/// no release ever pools another tool's figures with this program's.
inline constexpr std::string_view imported_system = "imported from nvbandwidth";

/// Starts the model of an imported GPU that neither its log nor --model names. The partition follows, if
/// there is one, so that each partition is a hardware class of its own.
inline constexpr std::string_view unnamed_gpu_model = "unnamed GPU";

/// These start the reason of an imported run that did not finish. Other reasons have no fixed form.
inline constexpr std::string_view not_started_reason = "nvbandwidth did not start";
inline constexpr std::string_view gpu_error_reason = "nvbandwidth stopped with an error";
inline constexpr std::string_view wrong_data_reason = "nvbandwidth found wrong data";

inline bool is_imported(const NodeRecord& node) { return node.system == imported_system; }

}  // namespace linksurvey::inline model
