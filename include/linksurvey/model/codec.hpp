#pragma once

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/common.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <string>
#include <type_traits>

#include "linksurvey/model/result.hpp"

// Records as bytes, for messages and part files. Slow to compile: include it from .cpp files only.

namespace linksurvey::inline model {

/// The count of fields goes first, so that a record written before a field was added still reads.
template <class Archive, StoredRecord Record>
void serialize(Archive& archive, Record& record) {
  std::uint8_t stored = 0;
  Record::columns(record, [&](const Column&, auto&) { ++stored; });
  const std::uint8_t known = stored;
  archive(stored);
  if (stored > known) throw cereal::Exception("written by a newer linksurvey");
  int index = 0;
  Record::columns(record, [&](const Column&, auto& field) {
    if (index++ < stored) archive(field);
  });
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

/// Throws cereal::Exception where the bytes run out.
template <class Value>
Value decode(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  Value value;
  cereal::PortableBinaryInputArchive{stream}(value);
  return value;
}

}  // namespace linksurvey::inline model
