#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "journal.hpp"
#include "linksurvey/store/part_file.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "schema.hpp"
#include "validate.hpp"

namespace linksurvey::store {
namespace {

constexpr std::string_view hdf5_signature = "\x89HDF\r\n\x1a\n";

/// Reads the rows of one run from a table. `node` is the run's row in /nodes. The tables are sorted by that
/// number, so these must be the next rows. Throws StoreFault if a row of an earlier run turns up, or if there
/// are too many rows.
template <class Record>
std::vector<Record> take_rows_of(std::uint32_t node, h5::TableReader<schema::OfNode, Record>& table) {
  std::vector<Record> records;
  while (!table.rows().done() && table.peek().node <= node) {
    const schema::OfNode key = table.take(records.emplace_back());
    if (key.node != node) table.rows().refuse("its rows are out of order");
    table_rows_limit.check(records.size());
  }
  return records;
}

/// Reads all tables of a survey side by side, and puts their rows together into one run at a time.
class SurveyTableReaders {
 public:
  SurveyTableReaders(hid_t file, Detail detail) : file_(file), detail_(detail) {
    // No read-ahead with Detail::everything: a merge writes a survey while it reads, and HDF5 is not
    // thread-safe.
    if (detail == Detail::rates) measurements_.rows().enable_read_ahead();
  }
  SurveyTableReaders(const SurveyTableReaders&) = delete;
  SurveyTableReaders& operator=(const SurveyTableReaders&) = delete;
  ~SurveyTableReaders() { measurements_.rows().finish_reading(); }

  bool done() const { return nodes_.rows().done(); }

  /// Reads the next run: one row of /nodes, and its rows of the other tables. Throws StoreFault if the tables
  /// contradict each other.
  NodeResult take_run() {
    const auto node = static_cast<std::uint32_t>(nodes_.rows().position());
    NodeResult result;
    const schema::NodeIndex index = nodes_.take(result.node);
    if (simulated_.has_value() && *simulated_ != result.node.simulated) {
      nodes_.rows().refuse("it mixes simulated and real results");
    }
    simulated_ = result.node.simulated;
    result.numa_nodes = take_rows_of(node, numa_nodes_);
    result.gpus = take_rows_of(node, gpus_);
    result.hops = take_rows_of(node, hops_);
    result.neighbours = take_rows_of(node, neighbours_);
    result.measurements = take_measurements(node, index);
    result.fits = take_rows_of(node, fits_);
    result.hwloc_xml = take_xml(index);
    validate(result);
    return result;
  }

  /// Throws StoreFault if a table has more or fewer rows than the runs in /nodes account for. Call this after
  /// the last run has been read.
  void require_all_rows_used() const {
    const auto refuse_unless_used = [](const h5::RowReader& rows, std::uint64_t used) {
      if (used != rows.rows()) rows.refuse("its length does not agree with /nodes");
    };
    for (const h5::RowReader* rows : {&numa_nodes_.rows(), &gpus_.rows(), &hops_.rows(), &neighbours_.rows(),
                                      &measurements_.rows(), &reasons_.rows(), &fits_.rows()}) {
      refuse_unless_used(*rows, rows->position());
    }
    refuse_unless_used(samples_.rows(), samples_claimed_);
    refuse_unless_used(xml_, xml_claimed_);
  }

  std::vector<ExpectedNode> take_expected() {
    expected_limit.check(expected_.rows().rows());
    std::vector<ExpectedNode> expected;
    while (!expected_.rows().done()) expected_.take(expected.emplace_back());
    return expected;
  }

 private:
  /// Reads one run's measurements, and joins each with its reason from /reasons. With Detail::everything, it
  /// also reads their samples. Every index is checked before it is used, because the file may be damaged.
  std::vector<Measurement> take_measurements(std::uint32_t node, const schema::NodeIndex& index) {
    const h5::RowReader& rows = measurements_.rows();
    if (index.first_measurement != rows.position() || index.measurement_rows > rows.rows()) {
      nodes_.rows().refuse("an index into /measurements is impossible");
    }
    measurement_limit.check(index.measurement_rows);
    const auto first_reason = static_cast<std::int64_t>(reasons_.rows().position());
    const std::vector<schema::Reason> reasons = take_rows_of(node, reasons_);
    const std::uint64_t first_sample = samples_claimed_;
    std::vector<Measurement> measurements(index.measurement_rows);
    for (Measurement& measurement : measurements) {
      const std::uint64_t row = rows.position();
      const schema::MeasurementIndex row_index = measurements_.take(measurement);
      if (row_index.node != node) rows.refuse("a row does not agree with /nodes");
      if (row_index.reason_row != unknown_count) {
        // `reason_row` counts from the start of /reasons, but `reasons` holds only this node's rows.
        const std::int64_t reason = row_index.reason_row - first_reason;
        if (reason < 0 || reason >= std::ssize(reasons)) rows.refuse("an index into /reasons is impossible");
        measurement.reason = reasons[reason].reason;
      }
      samples_claimed_ += row_index.sample_rows;
      if (samples_claimed_ > samples_.rows().rows()) rows.refuse("it claims too many samples for /samples");
      sample_limit.check(samples_claimed_ - first_sample);
      if (detail_ == Detail::everything) measurement.samples = take_samples(row, row_index.sample_rows);
    }
    return measurements;
  }

  /// Reads the next `count` samples, which must all belong to row `measurement` of /measurements.
  std::vector<Sample> take_samples(std::uint64_t measurement, std::size_t count) {
    std::vector<Sample> samples(count);
    for (Sample& sample : samples) {
      const schema::OfMeasurement key = samples_.take(sample);
      if (key.measurement != measurement) {
        samples_.rows().refuse("a row does not agree with /measurements");
      }
    }
    return samples;
  }

  /// Reads the node's topology as hwloc XML. With Detail::rates it only checks the index, and returns "".
  std::string take_xml(const schema::NodeIndex& index) {
    if (index.first_xml_byte != xml_claimed_ || index.xml_bytes > xml_.rows()) {
      nodes_.rows().refuse("an index into /hwloc_xml is impossible");
    }
    xml_limit.check(index.xml_bytes);
    xml_claimed_ += index.xml_bytes;
    return detail_ == Detail::everything ? xml_.take_rows(index.xml_bytes) : "";
  }

  hid_t file_;
  Detail detail_;
  h5::TableReader<schema::NodeIndex, NodeRecord> nodes_{file_, schema::nodes};
  h5::TableReader<schema::OfNode, NumaNode> numa_nodes_{file_, schema::numa_nodes};
  h5::TableReader<schema::OfNode, GpuRecord> gpus_{file_, schema::gpus};
  h5::TableReader<schema::OfNode, Hop> hops_{file_, schema::hops};
  h5::TableReader<schema::OfNode, Neighbour> neighbours_{file_, schema::neighbours};
  h5::TableReader<schema::MeasurementIndex, Measurement> measurements_{file_, schema::measurements};
  h5::TableReader<schema::OfNode, schema::Reason> reasons_{file_, schema::reasons};
  h5::TableReader<schema::OfMeasurement, Sample> samples_{file_, schema::samples};
  h5::TableReader<schema::OfNode, SweepFit> fits_{file_, schema::fits};
  h5::TableReader<schema::NoKey, ExpectedNode> expected_{file_, schema::expected};
  h5::RowReader xml_{schema::hwloc_xml, h5::open_dataset(file_, schema::hwloc_xml),
                     h5::Handle(H5Tcopy(H5T_NATIVE_UINT8))};
  /// How many samples and bytes of XML the nodes so far say they have. The readers' positions cannot tell,
  /// because these two datasets are read only with Detail::everything.
  std::uint64_t samples_claimed_ = 0;
  std::uint64_t xml_claimed_ = 0;
  std::optional<bool> simulated_;
};

/// Throws ForeignFile if the HDF5 file is not a survey, and InputError if its format is too new to read.
void require_known_format(hid_t file, const std::filesystem::path& path) {
  const std::optional<int> version = h5::number_attribute(file, "format_version");
  if (h5::text_attribute(file, "format") != schema::format_name || version.value_or(0) < 1) {
    throw ForeignFile(fmt::format("cannot read {}: it is an HDF5 file, but not a survey", path.string()));
  }
  if (*version > format_version) {
    refuse_input(path,
                 fmt::format("it is from a newer linksurvey (format version {}; this one reads up to {})",
                             *version, format_version));
  }
}

/// Does the work of `read_survey` for an HDF5 file. It turns each StoreFault into an InputError that names
/// the file.
std::vector<ExpectedNode> read_hdf5_survey(const std::filesystem::path& path, Detail detail,
                                           const std::function<void(NodeResult&&)>& take) {
  try {
    const h5::Handle file = h5::open_file(path);
    require_known_format(file.get(), path);
    SurveyTableReaders tables(file.get(), detail);
    while (!tables.done()) take(tables.take_run());
    tables.require_all_rows_used();
    return tables.take_expected();
  } catch (const OverLimit& fault) {
    refuse_input(path, fault.what());
  } catch (const StoreFault& fault) {
    const bool truncated = std::string_view(fault.what()).find("truncated file") != std::string_view::npos;
    refuse_input(path, truncated ? "it is truncated: copy it again"
                                 : fmt::format("it is truncated or corrupt ({})", fault.what()));
  }
}

/// Returns the first 8 bytes, which tell a survey from a part file. A shorter file gives fewer.
std::string leading_bytes(const std::filesystem::path& path) {
  std::string bytes(std::min<std::uintmax_t>(input_size(path), hdf5_signature.size()), '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(bytes.data(), std::ssize(bytes))) refuse_input(path, std::strerror(errno));
  return bytes;
}

/// Whether a file that is neither HDF5 nor a journal is another program's *.part file, such as a browser's
/// download. `start` is its first bytes. It counts as one of our own, damaged part files instead if its name
/// has a run's id, or if it starts with zeros, as a file may after a crash.
bool is_part_of_other_program(const std::filesystem::path& path, std::string_view start) {
  const bool starts_with_zeros = start.find_first_not_of('\0') == std::string_view::npos;
  return path.extension() == ".part" && !has_run_id_in_name(path) && !starts_with_zeros;
}

}  // namespace

std::vector<ExpectedNode> read_survey(const std::filesystem::path& path, Detail detail,
                                      const std::function<void(NodeResult&&)>& take) {
  const std::string start = leading_bytes(path);
  // `start` may be shorter than a signature. The reader of that format then reports the file as cut short.
  if (hdf5_signature.starts_with(start)) return read_hdf5_survey(path, detail, take);
  if (!journal_magic.starts_with(start)) {
    constexpr std::string_view cause = "it is neither an HDF5 survey nor a part file";
    if (is_part_of_other_program(path, start))
      throw ForeignFile(fmt::format("cannot read {}: {}", path.string(), cause));
    refuse_input(path, cause);
  }
  NodeResult result = read_part(path);
  if (detail == Detail::rates) {
    // A part file can only be read whole, so the XML and the samples are dropped afterwards. Assigning new
    // objects frees their memory, which clear() would keep.
    result.hwloc_xml = std::string();
    for (Measurement& measurement : result.measurements) measurement.samples = std::vector<Sample>();
  }
  take(std::move(result));
  return {};  // A part file lists no expected nodes
}

}  // namespace linksurvey::store
