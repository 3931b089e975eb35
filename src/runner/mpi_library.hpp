#pragma once

#include <optional>
#include <string>

namespace linksurvey::runner {

/// MPI libraries come in two families, whose types and constants differ. See mpi_abi.hpp.
enum class MpiFamily { open_mpi, mpich };

/// An MPI library that is loaded and not yet started. It stays loaded until the process ends.
class MpiLibrary {
 public:
  /// Loads the library that suits this process's launcher and environment, if the machine has one.
  /// Throws InputError if the library that it finds cannot be used.
  static std::optional<MpiLibrary> load();

  MpiFamily family() const { return family_; }

  /// Returns the library's version text up to its first comma or line break, such as "Open MPI v4.1.4".
  std::string version() const;

  /// The address of one of the library's functions or objects. Throws InputError if it has no such symbol.
  void* symbol(const char* name) const;

 private:
  /// Finds out the family of a loaded library. Throws InputError if it is neither of the two.
  MpiLibrary(void* handle, std::string file);

  void* handle_;
  std::string file_;
  MpiFamily family_ = MpiFamily::open_mpi;
};

}  // namespace linksurvey::runner
