#pragma once

#include <hwloc.h>

#include <memory>
#include <new>
#include <string>
#include <vector>

#include "linksurvey/support/text.hpp"

namespace linksurvey::hardware {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

inline Bitmap empty_bitmap() {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!bitmap) throw std::bad_alloc();
  return bitmap;
}

/// A bitmap in which only the bit `index` is set.
inline Bitmap bitmap_of(int index) {
  Bitmap bitmap = empty_bitmap();
  hwloc_bitmap_only(bitmap.get(), index);
  return bitmap;
}

inline Bitmap intersection(hwloc_const_bitmap_t first, hwloc_const_bitmap_t second) {
  Bitmap both = empty_bitmap();
  hwloc_bitmap_and(both.get(), first, second);
  return both;
}

inline std::vector<hwloc_obj_t> objects_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr) objects.push_back(object);
  return objects;
}

/// The value of one of the object's infos, which are hwloc's named texts, such as "CPUModel". It is empty if
/// the object has no such info.
inline std::string info_of(hwloc_obj_t object, const char* name) {
  const char* value = hwloc_obj_get_info_by_name(object, name);
  return value == nullptr ? "" : std::string(trimmed(value));
}

inline std::string subtype_of(hwloc_obj_t object) {
  return object->subtype == nullptr ? "" : object->subtype;
}

}  // namespace linksurvey::hardware
