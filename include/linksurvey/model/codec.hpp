#pragma once

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/common.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <string>
#include <type_traits>

#include "linksurvey/model/result.hpp"

// Converts records to and from bytes, for messages between ranks and for part files. This header is slow to
// compile, so include it only from .cpp files.

namespace linksurvey::inline model {

/// Writes or reads a record, depending on the kind of archive. The number of fields is stored first. A record
/// from an older release has fewer fields, and the fields that it lacks keep their defaults.
template <class Archive, StoredRecord Record>
void serialize(Archive& archive, Record& record) {
  std::uint8_t known_fields = 0;
  Record::columns(record, [&](const Column&, auto&) { ++known_fields; });
  std::uint8_t stored_fields = known_fields;
  archive(stored_fields);  // When reading, this replaces the number with the one that was written.
  if (stored_fields > known_fields) throw cereal::Exception("written by a newer linksurvey");
  int index = 0;
  Record::columns(record, [&](const Column&, auto& field) {
    if (index < stored_fields) archive(field);
    ++index;
  });
  // The samples are not a column, because the HDF5 file has a separate table for them.
  if constexpr (std::is_same_v<Record, Measurement>) archive(record.samples);
}

template <class Archive>
void serialize(Archive& archive, PcieLink& link) {
  archive(link.generation, link.width);
}

template <class Archive>
void serialize(Archive& archive, NodeResult& result) {
  archive(result.node, result.numa_nodes, result.gpus, result.hops, result.neighbours, result.measurements,
          result.fits, result.hwloc_xml);
}

template <class Value>
std::string encode(const Value& value) {
  std::ostringstream bytes;
  cereal::PortableBinaryOutputArchive{bytes}(value);
  return std::move(bytes).str();
}

/// Throws cereal::Exception if the bytes end too early.
template <class Value>
Value decode(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  Value value;
  cereal::PortableBinaryInputArchive{stream}(value);
  return value;
}

}  // namespace linksurvey::inline model
