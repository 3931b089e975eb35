#pragma once

#include <vector>

#include "linksurvey/measure/settings.hpp"
#include "linksurvey/runner/rank_group.hpp"

namespace linksurvey::runner {

/// What to do if two ranks can see only one and the same GPU, which is usually a mistake in the launch.
enum class Collisions {
  /// Refuse the launch if the node has hidden GPUs, or has only that one GPU. This is for a job of one node.
  refuse,
  /// Refuse it only if the node has hidden GPUs. In a job of many nodes, one may really have a single GPU.
  refuse_if_gpus_hidden,
  /// Go ahead. This is for ranks that the program has started itself.
  allow,
};

/// Returns the object that drives the NICs, the drives and the command in the test `beside`. Returns null if
/// the settings do not include that test, or if the machine has no way to make such loads.
std::unique_ptr<measure::Contenders> open_contenders(const measure::Settings& settings,
                                                     const measure::Inventory& inventory);

/// Returns a node's result as it is before any GPU is known: its hardware, its settings, and the current time
/// as its start. Only the name, partition, job, run, label and versions are taken from `identity`. If
/// `contenders` is given, it adds the details of the NICs and drives.
NodeResult describe_node(const NodeRecord& identity, const measure::Settings& settings,
                         const measure::Inventory& inventory, measure::Contenders* contenders = nullptr);

/// Finds the node's GPUs, adds them to `node`, and inspects those that get a rank. Returns the member that
/// tests each GPU, by position, or `no_member`.
///
/// If this launch cannot measure anything, `node` ends as `refused`, with the reason. Otherwise `on_assigned`
/// gets the returned list before any GPU is inspected, because a faulty one may kill its rank at once.
std::vector<int> discover_gpus(RankGroup& ranks, const Layout& layout, const measure::Settings& settings,
                               Collisions collisions, NodeResult& node,
                               const std::function<void(const std::vector<int>&)>& on_assigned = {});

}  // namespace linksurvey::runner
