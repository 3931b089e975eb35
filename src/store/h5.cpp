#include "h5.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "validate.hpp"

namespace linksurvey::store::h5 {
namespace {

/// Returns the access properties with which every file is opened. It also sets up the library, whose own
/// error printing is turned off because `fail` reports the errors.
Handle file_access() {
  // Disable HDF5's exit handler. It crashes after a failed write, and loops for ever after a failed open.
  [[maybe_unused]] static const herr_t once = H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // File locks fail on some parallel file systems. They are not needed, because a published survey never
  // changes.
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  checked(H5Pset_file_locking(access.get(), /*use_file_locking=*/false, /*ignore_when_disabled=*/true));
#else
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", /*replace=*/0);
#endif
  return access;
}

/// H5Ewalk2 calls this for each entry of the error stack, innermost first. It keeps the first description in
/// the std::string that `deepest` points to. Returning 0 lets the walk go on.
herr_t note_deepest_cause(unsigned /*depth*/, const H5E_error2_t* error, void* deepest) {
  std::string& cause = *static_cast<std::string*>(deepest);
  if (cause.empty() && error->desc != nullptr) cause = error->desc;
  return 0;
}

/// Gives `object` an attribute that holds a single value.
void write_scalar(hid_t object, const char* name, hid_t type, const void* value) {
  const Handle space(H5Screate(H5S_SCALAR));
  const Handle attribute(H5Acreate2(object, name, type, space.get(), H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute.get(), type, value));
}

/// Opens an attribute that holds one fixed-size value of the `wanted` kind, such as H5T_STRING. Returns an
/// invalid handle if the attribute is missing or holds anything else.
Handle open_scalar(hid_t object, const char* name, H5T_class_t wanted) {
  if (checked(H5Aexists(object, name)) == 0) return {};
  Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute.get()));
  const Handle space(H5Aget_space(attribute.get()));
  const bool fits = H5Tget_class(type.get()) == wanted && H5Tis_variable_str(type.get()) == 0 &&
                    H5Sget_simple_extent_npoints(space.get()) == 1;
  return fits ? std::move(attribute) : Handle();
}

}  // namespace

void fail() {
  std::string cause;
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_deepest_cause, &cause);
  // For a failed system call, HDF5 prints all its arguments. Only errno is of use to the user.
  constexpr std::string_view marker = "errno = ";
  if (const std::size_t at = cause.rfind(marker); at != std::string::npos) {
    const char* digits = cause.c_str() + at + marker.size();
    const auto error_number = static_cast<int>(std::strtol(digits, nullptr, 10));
    throw StoreFault(std::strerror(error_number));
  }
  throw StoreFault(cause.empty() ? "HDF5 failed" : "HDF5: " + cause);
}

Handle create_file(const std::filesystem::path& path) {
  const Handle access = file_access();
  // Write the file format of HDF5 1.10. It checksums its metadata, and HDF5 1.10 cannot read a newer one.
  checked(H5Pset_libver_bounds(access.get(), H5F_LIBVER_V110, H5F_LIBVER_V110));
  // Turn the chunk cache off, by giving it 0 slots and 0 bytes. A full disk then makes a write fail. With a
  // cache it would make a close fail, which HDF5 cannot recover from.
  checked(H5Pset_cache(access.get(), /*mdc_nelmts=*/0, /*rdcc_nslots=*/0, /*rdcc_nbytes=*/0, /*rdcc_w0=*/1));
  const Handle creation(H5Pcreate(H5P_FILE_CREATE));
  // Store no timestamps, so that the same results always give the same bytes.
  checked(H5Pset_obj_track_times(creation.get(), false));
  // Keep up to 32 dataset names in the root group's header, which is smaller than a separate index.
  checked(H5Pset_link_phase_change(creation.get(), /*max_compact=*/32, /*min_dense=*/0));
  return Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation.get(), access.get()));
}

Handle open_file(const std::filesystem::path& path) {
  const Handle access = file_access();
  return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.get()));
}

void close_file(Handle file) {
  // A failed close leaves a dangling id inside HDF5. So flush first, and leave the file open if that fails.
  const hid_t id = file.release();
  checked(H5Fflush(id, H5F_SCOPE_LOCAL));
  checked(H5Fclose(id));
}

Handle text_type(std::size_t bytes) {
  Handle type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type.get(), bytes));
  checked(H5Tset_strpad(type.get(), H5T_STR_NULLPAD));
  checked(H5Tset_cset(type.get(), H5T_CSET_UTF8));
  return type;
}

void write_attribute(hid_t object, const char* name, std::string_view text) {
  write_scalar(object, name, text_type(text.size()).get(), text.data());
}

void write_attribute(hid_t object, const char* name, int number) {
  write_scalar(object, name, H5T_NATIVE_INT, &number);
}

std::optional<std::string> text_attribute(hid_t object, const char* name) {
  const Handle attribute = open_scalar(object, name, H5T_STRING);
  if (!attribute.valid()) return std::nullopt;
  const Handle type(H5Aget_type(attribute.get()));
  std::string text(H5Tget_size(type.get()), '\0');
  checked(H5Aread(attribute.get(), type.get(), text.data()));
  // Cut off the zeros that pad the text, if there are any.
  text.resize(std::min(text.find('\0'), text.size()));
  return text;
}

std::optional<int> number_attribute(hid_t object, const char* name) {
  const Handle attribute = open_scalar(object, name, H5T_INTEGER);
  if (!attribute.valid()) return std::nullopt;
  int number = 0;
  checked(H5Aread(attribute.get(), H5T_NATIVE_INT, &number));
  return number;
}

}  // namespace linksurvey::store::h5
