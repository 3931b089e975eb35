#include <rapidcheck.h>

#include <cstring>

#include "linksurvey/store/part_file.hpp"
#include "results.hpp"
#include "support/scratch.hpp"

namespace linksurvey::store {
namespace {

int any_below(std::size_t limit) {
  return *rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(limit)));
}

std::string any_text(std::size_t max_bytes) {
  const std::vector<std::string> pieces{"a", " ", "\"", "\n", "é", "節", "🚀", "\xff", std::string(15, 'x')};
  std::string text;
  for (int count = any_below(3) * any_below(6); count > 0; --count) {
    const std::string& piece = pieces[any_below(pieces.size())];
    if (text.size() + piece.size() <= max_bytes) text += piece;
  }
  return text;
}

template <StoredRecord Record>
Record any_record() {
  Record record;
  Record::columns(record, []<class Field>(const Column& column, Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) {
      field = any_text(column.text_bytes);
    } else if constexpr (NamedEnum<Field>) {
      field = static_cast<Field>(any_below(enum_names(Field{}).size()));
    } else if constexpr (std::is_same_v<Field, bool>) {
      field = any_below(2) == 1;
    } else if (any_below(4) > 0) {  // Otherwise the default, which is often NaN or unknown
      const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>());
      std::memcpy(&field, &bits, sizeof field);
    }
  });
  return record;
}

template <StoredRecord Record>
std::vector<Record> any_records() {
  std::vector<Record> records(any_below(4));
  for (Record& record : records) record = any_record<Record>();
  return records;
}

template <StoredRecord Record>
std::vector<Record> any_records_of_gpus(std::size_t gpus) {
  if (gpus == 0) return {};
  std::vector<Record> records = any_records<Record>();
  for (Record& record : records) record.gpu = static_cast<GpuPosition>(any_below(gpus));
  return records;
}

NodeResult any_result() {
  NodeResult result{.node = any_record<NodeRecord>(),
                    .numa_nodes = any_records<NumaNode>(),
                    .gpus = any_records<GpuRecord>(),
                    .neighbours = any_records<Neighbour>(),
                    .hwloc_xml = any_text(100)};
  for (int position = 0; GpuRecord & gpu : result.gpus) gpu.gpu = GpuPosition{position++};
  result.hops = any_records_of_gpus<Hop>(result.gpus.size());
  result.fits = any_records_of_gpus<SweepFit>(result.gpus.size());
  result.measurements = any_records_of_gpus<Measurement>(result.gpus.size());
  for (Measurement& measurement : result.measurements) {
    measurement.partner = static_cast<GpuPosition>(any_below(result.gpus.size() + 1) - 1);
    measurement.samples = any_records<Sample>();
  }
  return result;
}

TEST(RoundTrip, ASurveyReadsBackBitForBit) {
  const Scratch scratch;
  const std::filesystem::path path = scratch.path() / "survey.h5";
  EXPECT_TRUE(rc::check([&] {
    std::vector<NodeResult> results(any_below(4));
    for (NodeResult& result : results) {
      result = any_result();
      result.node.simulated = results.front().node.simulated;
    }
    const std::vector<ExpectedNode> expected = any_records<ExpectedNode>();
    write_results(path, results, expected);
    RC_ASSERT(bytes_of(read_results(path)) == bytes_of(results));
    const auto same = [](const ExpectedNode& first, const ExpectedNode& second) {
      return first.name == second.name && first.partition == second.partition &&
             first.reason == second.reason;
    };
    RC_ASSERT(std::ranges::equal(read_survey(path, Detail::rates, [](NodeResult&&) {}), expected, same));
  }));
}

TEST(RoundTrip, APartHoldsWhateverWasSavedLast) {
  const Scratch scratch;
  const std::filesystem::path path = scratch.path() / "node.part";
  EXPECT_TRUE(rc::check([&] {
    std::filesystem::remove(path);
    for (int writers = 0; writers < 2; ++writers) {
      PartWriter writer(path);
      for (int saves = any_below(3); saves > 0; --saves) {
        const NodeResult result = any_result();
        writer.save(result);
        RC_ASSERT(bytes_of(read_part(path)) == bytes_of(result));
      }
    }
  }));
}

}  // namespace
}  // namespace linksurvey::store
