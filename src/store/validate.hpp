#pragma once

#include <filesystem>
#include <stdexcept>
#include <string_view>

#include "linksurvey/model/result.hpp"

namespace linksurvey::store {

/// What is wrong with a file, without its name. It never leaves this module: whoever knows the path
/// turns it into an InputError.
class StoreFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse_input(const std::filesystem::path& path, std::string_view cause);

/// The size of a regular file. Throws InputError for anything else, on which a read might block.
std::uintmax_t input_size(const std::filesystem::path& path);

/// Throws StoreFault unless every enum has a name and every GPU position can index `result.gpus`.
void validate(const NodeResult& result);

}  // namespace linksurvey::store
