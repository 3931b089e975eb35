#pragma once

#include <functional>

#include "linksurvey/check/table.hpp"
#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

using Rows = std::vector<const check::Check*>;
using RowTest = std::function<bool(const check::Check&)>;

/// The checks of one node that no finding accounts for yet. Each cause takes those that it explains, so that
/// a narrow link is not also a dozen slow rates.
class Troubles {
 public:
  /// With a waiver, the checks that it has accepted. With null, those that do not pass.
  Troubles(const check::NodeTable& table, const check::Waiver* waiver);

  const check::NodeTable& table() const { return table_; }
  const results::RunMetrics& hardware() const { return *table_.hardware; }

  Rows find(const RowTest& wanted) const;
  Rows take(const RowTest& wanted);

  /// Any check of the table, whether or not it is open. Null where there is none.
  const check::Check* row(const check::Part& part, MetricId metric) const;
  const check::Check* row(GpuPosition gpu, check::Quantity quantity) const;

  /// Adds a finding on `rows`, whose first is the one that its message quotes.
  Finding& report(FindingCode code, const Rows& rows, GpuList gpus);

  /// Lets the latest finding account for these rows too.
  void add_to_last(const Rows& rows);

  struct Reported {
    Finding finding;
    const check::Check* lead;
    const check::Check* worst;
  };
  std::vector<Reported>& reported() { return reported_; }

 private:
  const check::NodeTable& table_;
  Rows open_;
  std::vector<Reported> reported_;
};

/// The GPUs that any of the rows concerns, in order.
GpuList gpus_of(const Rows& rows);

/// Moves the row that a message should quote to the front: the worst, and of those the simplest to reproduce.
void put_worst_first(Rows& rows);

}  // namespace linksurvey::diagnose
