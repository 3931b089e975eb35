#include "verbs.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

namespace linksurvey::io {
namespace {

/// Sets `function` to the library's function of that name. Throws if the library is too old to have it.
template <class Function>
void look_up(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr)
    throw std::runtime_error(fmt::format("libibverbs has no {}: rdma-core 32 or later is needed", name));
}

}  // namespace

Verbs::Verbs() {
  void* library = dlopen("libibverbs.so.1", RTLD_NOW);
  if (library == nullptr)
    throw std::runtime_error(fmt::format("cannot load libibverbs, which rdma-core provides: {}", dlerror()));
  look_up(library, "ibv_get_device_list", get_device_list);
  look_up(library, "ibv_open_device", open_device);
  look_up(library, "ibv_query_port", query_port);
  look_up(library, "_ibv_query_gid_ex", query_gid);
  look_up(library, "ibv_alloc_pd", alloc_pd);
  look_up(library, "ibv_reg_mr_iova2", reg_mr);
  look_up(library, "ibv_create_cq", create_cq);
  look_up(library, "ibv_create_qp", create_qp);
  look_up(library, "ibv_modify_qp", modify_qp);
  look_up(library, "ibv_wc_status_str", wc_status_str);
}

}  // namespace linksurvey::io
