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

/// "12080" and "12.8 (12080)" both give "12.8".
std::string cuda_version(std::string_view text);

/// Reads "3: NVIDIA H100 (00000000:3b:00)". Early versions print no address, and the JSON adds ": (host)".
void add_gpu(Call& call, std::string_view text);

/// Reads the row of a test between host and GPU. `description` is the text that gives the unit.
void add_rates(Call& call, const std::string& test, std::string_view description,
               std::span<const std::string> cells);

/// Sets the call's outcome and reason, unless it already has an outcome that is at least as serious.
void set_outcome(Call& call, Outcome outcome, std::string reason);

/// Records one of nvbandwidth's error messages. `test` is the test that was running, if that is known.
void add_error(Call& call, std::string_view error, std::string_view test);

}  // namespace linksurvey::importer
