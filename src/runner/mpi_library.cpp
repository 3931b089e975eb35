#include "mpi_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "linksurvey/runner/transport.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::runner {
namespace {

using Path = std::filesystem::path;

/// Returns the path of the parent process's program if that is the launcher of an MPI, such as mpirun. For
/// any other parent, including srun, it returns an empty path.
Path parent_launcher() {
  constexpr auto launchers = std::to_array<std::string_view>(
      {"orterun", "orted", "prterun", "prted", "prte", "mpirun", "hydra_pmi_proxy", "hydra_bstrap_proxy"});
  std::error_code unreadable;
  const Path parent = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", getppid()), unreadable);
  return std::ranges::count(launchers, parent.filename().string()) > 0 ? parent : Path();
}

/// The real file behind the `mpirun` that a shell would run, or empty.
Path mpirun_on_path() {
  for (const std::string& folder : split(environment("PATH"), ":")) {
    std::error_code absent;
    Path mpirun = std::filesystem::canonical(Path(folder) / "mpirun", absent);
    if (!absent) return mpirun;
  }
  return {};
}

/// Guesses which family of MPI started this process. Its library is tried first where a folder holds both
/// families, as /usr/lib can on Debian.
MpiFamily likely_family(const Path& launcher) {
  if (!environment("OMPI_COMM_WORLD_RANK").empty()) return MpiFamily::open_mpi;
  // Hydra, the launcher of MPICH and of Intel MPI, sets the first of these, and Cray's launchers the second.
  if (!environment("MPI_LOCALRANKID").empty() || !environment("PALS_RANKID").empty()) return MpiFamily::mpich;
  // The environment gives no hint, so the launcher's name decides. Open MPI is the guess if there is no
  // launcher.
  const bool is_hydra = launcher.filename().string().find("hydra") != std::string::npos;
  return is_hydra ? MpiFamily::mpich : MpiFamily::open_mpi;
}

/// Returns the file names to try, with those of the family `first` in front. libmpi.so.40 is Open MPI 3, 4
/// or 5. libmpi.so.12 is MPICH, which Debian names libmpich.so.12.
std::vector<std::string> library_names(MpiFamily first) {
  if (first == MpiFamily::open_mpi) return {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};
  return {"libmpi.so.12", "libmpich.so.12", "libmpi.so.40"};
}

/// Adds the library folders of the MPI that a launcher belongs to: /opt/mpi/bin/mpirun gives /opt/mpi/lib.
void add_folders_beside(const Path& launcher, std::vector<Path>& folders) {
  const Path prefix = launcher.parent_path().parent_path();
  // /usr is left out, because `MpiLibrary::load` tries the system's own MPI last, through the dynamic loader.
  if (prefix.empty() || prefix == "/usr") return;
  // Intel MPI keeps its library in lib/release.
  for (const char* folder : {"lib", "lib64", "lib/release"}) folders.push_back(prefix / folder);
}

/// Returns the folders in which to look for the library, in order. docs/install.md gives the same list.
/// `parent` is the launcher that started this process, and `mpirun` is the one on the PATH. Either may be
/// empty.
std::vector<Path> library_folders(const Path& parent, const Path& mpirun) {
  std::vector<Path> folders;
  add_folders_beside(parent, folders);
  // This macro is set when the program is built.
  for (const std::string& folder : split(LINKSURVEY_SITE_MPI_FOLDER, ":")) folders.emplace_back(folder);
  if (const Path cray = environment("CRAY_MPICH_DIR"); !cray.empty())
    folders.push_back(cray / "lib-abi-mpich");
  for (const std::string& folder : split(environment("LD_LIBRARY_PATH"), ":")) folders.emplace_back(folder);
  add_folders_beside(mpirun, folders);
  return folders;
}

/// Loads the library, or returns null. Its symbols are made global, because Open MPI's plugins need them.
void* open_library(const std::string& file) { return dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL); }

void* open_library_or_throw(const std::string& file) {
  if (void* handle = open_library(file)) return handle;
  throw InputError(fmt::format(
      "cannot load the MPI library {} ({}): load its module, or name another in LINKSURVEY_MPI_LIBRARY", file,
      dlerror()));
}

}  // namespace

MpiLibrary::MpiLibrary(void* handle, std::string file) : handle_(handle), file_(std::move(file)) {
  // Each family's mpi.h refers to one of these symbols, so every library with that ABI exports it.
  if (dlsym(handle_, "ompi_mpi_comm_world") != nullptr) {
    family_ = MpiFamily::open_mpi;
  } else if (dlsym(handle_, "MPIR_Dup_fn") != nullptr) {
    family_ = MpiFamily::mpich;
  } else {
    throw InputError(fmt::format("{} is neither Open MPI nor an MPI library with MPICH's ABI", file_));
  }
}

std::optional<MpiLibrary> MpiLibrary::load() {
  if (const std::string chosen = environment("LINKSURVEY_MPI_LIBRARY"); !chosen.empty())
    return MpiLibrary(open_library_or_throw(chosen), chosen);

  const Path parent = parent_launcher();
  const Path mpirun = mpirun_on_path();
  const std::vector<std::string> names = library_names(likely_family(parent.empty() ? mpirun : parent));
  for (const Path& folder : library_folders(parent, mpirun)) {
    for (const std::string& name : names) {
      const Path file = folder / name;
      if (access(file.c_str(), F_OK) == 0) return MpiLibrary(open_library_or_throw(file), file);
    }
  }
  // No folder has one, so the dynamic loader searches the system's folders.
  for (const std::string& name : names) {
    if (void* handle = open_library(name)) return MpiLibrary(handle, name);
  }
  return std::nullopt;
}

std::string MpiLibrary::version() const {
  constexpr std::size_t longest_version = 8192;  // MPICH's limit; Open MPI's is 256
  std::array<char, longest_version> text{};
  int length = 0;
  const auto get_version = reinterpret_cast<int (*)(char*, int*)>(symbol("MPI_Get_library_version"));
  get_version(text.data(), &length);
  const std::string_view version(text.data());
  return std::string(version.substr(0, version.find_first_of(",\n")));
}

void* MpiLibrary::symbol(const char* name) const {
  if (void* address = dlsym(handle_, name)) return address;
  throw InputError(fmt::format("the MPI library {} has no {}: MPI 3.0 or later is needed", file_, name));
}

std::string mpi_library_version() {
  const std::optional<MpiLibrary> library = MpiLibrary::load();
  return library ? library->version() : "";
}

}  // namespace linksurvey::runner
