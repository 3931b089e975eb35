#pragma once

#include <functional>

#include "catalog.hpp"
#include "linksurvey/check/table.hpp"
#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

using Rows = std::vector<const check::Check*>;
using RowTest = std::function<bool(const check::Check&)>;

/// One node's open checks, which are those that do not pass and that no finding explains yet.
///
/// Each cause takes the checks that it explains, and reports one finding on them. So a narrow link is not
/// also reported as a dozen slow rates.
class Troubles {
 public:
  /// With a null `waiver`, the open checks are those that do not pass. Otherwise they are those that the
  /// waiver has accepted.
  Troubles(const check::NodeTable& table, const check::Waiver* waiver);

  const check::NodeTable& table() const { return table_; }
  const results::RunMetrics& hardware() const { return *table_.hardware; }

  /// Returns the open checks for which `wanted` is true, in the order of the table. They stay open.
  Rows find(const RowTest& wanted) const;
  /// Returns the same checks as `find`, and closes them, so that no later cause sees them.
  Rows take(const RowTest& wanted);

  /// Returns the check on this rate of the part, whether or not it is open. Null if the rate has no value.
  const check::Check* row(const check::Part& part, MetricId metric) const;
  /// Returns the first check on this quantity whose part includes the GPU, whether or not it is open. Null if
  /// there is none.
  const check::Check* row(GpuPosition gpu, check::Quantity quantity) const;

  /// Adds a finding on `rows`, with the catalog's advice, and returns it for the caller to complete. Its
  /// message and its rates are those of the first row, which must exist. Its severity is that of the worst
  /// row. This does not close the rows: `take` does.
  Finding& report(FindingCode code, const Rows& rows, GpuList gpus);

  /// Lets the finding that was reported last explain these rows too. If one of them has a worse status, the
  /// finding gets that severity and that row as its `worst`. Nothing else changes, and this does not close
  /// the rows.
  void add_to_last(const Rows& rows);

  /// Returns the advice in the words that fit this node's GPUs: cards, SXM modules or Grace modules.
  std::string advice_text(const Advice& advice) const { return advice.text_for(mounting_); }

  struct Reported {
    Finding finding;
    const check::Check* lead;   ///< The check that the message quotes
    const check::Check* worst;  ///< The check that decides the severity
  };
  std::vector<Reported>& reported() { return reported_; }

 private:
  const check::NodeTable& table_;
  Mounting mounting_;
  Rows open_;
  std::vector<Reported> reported_;
};

/// Returns a filter for `find` and `take`. It accepts the checks on this quantity, except those without a
/// result.
RowTest has_result_for(check::Quantity quantity);

/// The record of the first GPU that a check is about, in the run that gave its value.
const GpuRecord& record_of(const check::Check& check);

/// The GPUs that any of the rows concerns, in order.
GpuList gpus_of(const Rows& rows);

/// Sorts the rows so that the first is the one that a message should quote. The worst status comes first, and
/// within it the rate that is simplest to reproduce, such as an upload alone. A later row of the same status
/// and test is then moved to the front if it is clearly further under its limit.
void put_worst_first(Rows& rows);

}  // namespace linksurvey::diagnose
