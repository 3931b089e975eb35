// What the readers of nvbandwidth's text and of its JSON have in common.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "linksurvey/importer/calls.hpp"

namespace linksurvey::importer {

/// One call's output cannot be read. The other calls of the file still can.
class DamagedLog : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Turns CUDA's version, as nvbandwidth prints it, into major and minor. "12080", "12.8" and "12.8 (12080)"
/// all give "12.8". A text with neither a dot nor such a code gives an empty result.
std::string cuda_version(std::string_view text);

/// Adds the GPU of a text such as "3: NVIDIA H100 (00000000:3b:00)" to the call. Early versions print no
/// address. The JSON adds ": (host)", which sets the call's host. Throws DamagedLog if the number is not that
/// of the next GPU, or if the address is bad or there are too many GPUs.
void add_gpu(Call& call, std::string_view text);

/// Stores a test's rates in the call. `cells` has one printed value for each GPU, and `description` is the
/// line that says "(GB/s)" or "(ns)". Throws DamagedLog if the unit, a value or the number of values is
/// wrong.
void add_rates(Call& call, const std::string& test, std::string_view description,
               std::span<const std::string> cells);

/// Sets the call's outcome and reason, unless it already has an outcome that is at least as serious.
void set_outcome(Call& call, Outcome outcome, std::string reason);

/// Records one of nvbandwidth's error messages as the call's outcome and reason, unless the call already has
/// an outcome that is at least as serious. The outcome is `wrong_data` if the message says so. Otherwise it
/// is `not_started` before the first test, and `error` from then on. `test` is the test that was running, or
/// empty.
void add_error(Call& call, std::string_view error, std::string_view test);

}  // namespace linksurvey::importer
