#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "schema.hpp"
#include "validate.hpp"

namespace linksurvey::store {

constexpr std::string_view survey_description =
    "Host-to-GPU bandwidth of a cluster's nodes. Each table has a TITLE, and an attribute for each column "
    "with its meaning and [unit]. Column 'node' is a row of /nodes; 'gpu' is a position within that node. "
    "An unknown value is -1, NaN or empty text. GB/s is bytes_per_second / 1e9.";

/// Holds a writer for each table of a survey, and spreads each run over those tables.
class SurveyTableWriters {
 public:
  explicit SurveyTableWriters(hid_t file) : file_(file) {}

  /// Adds one row to /nodes, and the run's records to the other tables. Throws OverLimit for a run that a
  /// reader would refuse as too large.
  void append(const NodeResult& result) {
    table_rows_limit.check(std::max({result.numa_nodes.size(), result.gpus.size(), result.hops.size(),
                                     result.neighbours.size(), result.fits.size()}));
    measurement_limit.check(result.measurements.size());
    xml_limit.check(result.hwloc_xml.size());
    const schema::OfNode key{static_cast<std::uint32_t>(nodes_.rows())};
    nodes_.append({.first_measurement = measurements_.rows(),
                   .measurement_rows = static_cast<std::uint32_t>(result.measurements.size()),
                   .first_xml_byte = xml_.rows(),
                   .xml_bytes = result.hwloc_xml.size()},
                  result.node);
    numa_nodes_.append(key, result.numa_nodes);
    gpus_.append(key, result.gpus);
    hops_.append(key, result.hops);
    neighbours_.append(key, result.neighbours);
    append_measurements(key, result.measurements);
    fits_.append(key, result.fits);
    xml_.add_rows(result.hwloc_xml);
  }

  void expect(const ExpectedNode& node) {
    expected_limit.check(expected_.rows() + 1);
    expected_.append(schema::NoKey{}, node);
  }

  void finish() {
    const auto finish_each = [](auto&... table) { (table.finish(), ...); };
    finish_each(nodes_, numa_nodes_, gpus_, hops_, neighbours_, measurements_, reasons_, samples_, fits_,
                expected_, xml_);
  }

 private:
  /// Writes one node's measurements. Their reasons and samples go to tables of their own.
  void append_measurements(schema::OfNode key, const std::vector<Measurement>& measurements) {
    // Each distinct reason of a node is stored once. An empty reason has no row.
    std::unordered_map<std::string_view, int> reason_rows{{"", unknown_count}};
    const std::uint64_t first_sample = samples_.rows();
    for (const Measurement& measurement : measurements) {
      sample_limit.check(samples_.rows() - first_sample + measurement.samples.size());
      table_rows_limit.check(reason_rows.size());
      const auto [reason, is_new] = reason_rows.try_emplace(measurement.reason, reasons_.rows());
      if (is_new) reasons_.append(key, schema::Reason{measurement.reason});
      const schema::OfMeasurement sample_key{static_cast<std::uint32_t>(measurements_.rows())};
      samples_.append(sample_key, measurement.samples);
      measurements_.append({.node = key.node,
                            .reason_row = reason->second,
                            .sample_rows = static_cast<std::uint32_t>(measurement.samples.size())},
                           measurement);
    }
  }

  hid_t file_;
  h5::TableWriter<schema::NodeIndex, NodeRecord> nodes_{file_, schema::nodes};
  h5::TableWriter<schema::OfNode, NumaNode> numa_nodes_{file_, schema::numa_nodes};
  h5::TableWriter<schema::OfNode, GpuRecord> gpus_{file_, schema::gpus};
  h5::TableWriter<schema::OfNode, Hop> hops_{file_, schema::hops};
  h5::TableWriter<schema::OfNode, Neighbour> neighbours_{file_, schema::neighbours};
  h5::TableWriter<schema::MeasurementIndex, Measurement> measurements_{file_, schema::measurements};
  h5::TableWriter<schema::OfNode, schema::Reason> reasons_{file_, schema::reasons};
  h5::TableWriter<schema::OfMeasurement, Sample> samples_{file_, schema::samples};
  h5::TableWriter<schema::OfNode, SweepFit> fits_{file_, schema::fits};
  h5::TableWriter<schema::NoKey, ExpectedNode> expected_{file_, schema::expected};
  h5::RowWriter xml_{file_,
                     schema::hwloc_xml,
                     h5::Handle(H5Tcopy(H5T_NATIVE_UINT8)),
                     {{"TITLE", "Each node's hwloc export as UTF-8, one after the other: see /nodes"}}};
};

struct SurveyWriter::File {
  File(const std::filesystem::path& path, bool replace) : staged(path, replace) {
    attempt([&] {
      handle = h5::create_file(staged.temporary());
      h5::write_attribute(handle.get(), "format", schema::format_name);
      h5::write_attribute(handle.get(), "format_version", format_version);
      h5::write_attribute(handle.get(), "description", survey_description);
      tables.emplace(handle.get());
    });
  }

  /// Closes a file that was never committed. `staged` then deletes it.
  ~File() {
    tables.reset();
    try {
      if (handle.valid()) h5::close_file(std::move(handle));
    } catch (const StoreFault&) {  // NOLINT(bugprone-empty-catch): the file is being thrown away
    }
  }

  /// Runs one step of writing, and turns its StoreFault into an InputError. After a failure the file may hold
  /// half a run, so every later step throws the same error without being run.
  template <class Step>
  void attempt(const Step& step) {
    if (!failure.empty()) refuse_output(staged.target(), failure);
    try {
      step();
    } catch (const StoreFault& fault) {
      failure = fault.what();
      handle.release();  // HDF5 cannot safely close a file after a failed write
      refuse_output(staged.target(), failure);
    }
  }

  StagedFile staged;
  h5::Handle handle;
  std::optional<SurveyTableWriters> tables;
  std::optional<bool> simulated;  ///< Unknown until the first run is appended
  std::string failure;            ///< Why nothing more can be written, or empty
};

SurveyWriter::SurveyWriter(const std::filesystem::path& path, bool replace)
    : file_(std::make_unique<File>(path, replace)) {}

SurveyWriter::~SurveyWriter() = default;

void SurveyWriter::append(const NodeResult& result) {
  if (file_->simulated.has_value() && *file_->simulated != result.node.simulated) {
    throw InputError(
        fmt::format("{} is {}, unlike the nodes before it: simulated and real results are never mixed",
                    result.node.name, result.node.simulated ? "simulated" : "real"));
  }
  file_->simulated = result.node.simulated;
  file_->attempt([&] { file_->tables->append(result); });
}

void SurveyWriter::expect(const ExpectedNode& node) {
  file_->attempt([&] { file_->tables->expect(node); });
}

void SurveyWriter::commit() {
  file_->attempt([&] {
    file_->tables->finish();
    file_->tables.reset();
    h5::write_attribute(file_->handle.get(), "simulated", file_->simulated.value_or(false) ? 1 : 0);
    h5::close_file(std::move(file_->handle));
  });
  file_->failure = "it is already closed";  // Any later call fails with this message
  file_->staged.publish();
}

}  // namespace linksurvey::store
