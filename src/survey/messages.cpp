#include "messages.hpp"

#include <cereal/types/variant.hpp>

#include "linksurvey/model/codec.hpp"

namespace linksurvey {

// clang-format off
void serialize(auto& archive, Load& it) {
  archive(it.gpu, it.pci, it.memory_numa, it.cpu_numa, it.size_bytes, it.chunks, it.kernel_seconds);
}
void serialize(auto& archive, Round& it) {
  archive(it.serial, it.test, it.variant, it.scope, it.placement, it.direction, it.buffer_bytes,
          it.lead_seconds, it.window_seconds, it.samples, it.loads);
}
void serialize(auto& archive, Timeline& it) { archive(it.direction, it.unit_bytes, it.start, it.ends); }
void serialize(auto& archive, Outcome& it) { archive(it.cause, it.reason, it.timelines, it.links, it.kernel_seconds); }
void serialize(auto& archive, VisibleGpu& it) { archive(it.pci, it.uuid, it.mig); }
void serialize(auto& archive, Visibility& it) { archive(it.gpus, it.problem); }
void serialize(auto& archive, Absence& it) { archive(it.state, it.reason); }
void serialize(auto& archive, GpuEvidence& it) { archive(it.gpu, it.hops); }

void serialize(auto& /*archive*/, ListGpus& /*it*/) {}
void serialize(auto& archive, ExplainAbsence& it) { archive(it.pci); }
void serialize(auto& archive, Attach& it) { archive(it.gpu, it.record); }
void serialize(auto& archive, Prepare& it) { archive(it.round, it.load); }
void serialize(auto& archive, Run& it) { archive(it.opens_at); }
void serialize(auto& archive, InspectAgain& it) { archive(it.evidence, it.own_ranks); }
void serialize(auto& archive, Reply& it) { archive(it.outcome, it.visibility, it.absence, it.evidence); }

void serialize(auto& archive, Hello& it) { archive(it.node, it.process, it.objection); }
void serialize(auto& archive, Member& it) { archive(it.rank, it.process); }
void serialize(auto& archive, Roster& it) { archive(it.members, it.nodes, it.run, it.output, it.guardian); }
void serialize(auto& archive, Pulse& it) { archive(it.stop); }
void serialize(auto& archive, LeaderSeat& it) { archive(it.gpu); }
void serialize(auto& archive, NumberedRequest& it) { archive(it.number, it.request); }
void serialize(auto& archive, NumberedReply& it) { archive(it.number, it.reply); }
void serialize(auto& archive, Report& it) { archive(it.result, it.ranks_alive); }
void serialize(auto& archive, Release& it) { archive(it.parts_needed); }
// clang-format on

namespace {

/// A message's MPI tag is its place in this list.
template <class Message>
constexpr int topic_of = std::variant<Hello*, Roster*, Pulse*, LeaderSeat*, NumberedRequest*, NumberedReply*,
                                      Report*, Release*>(static_cast<Message*>(nullptr))
                             .index();

}  // namespace

template <class Message>
void post(Postbox& postbox, int to, const Message& message) {
  postbox.send(to, topic_of<Message>, encode(message));
}

template <class Message>
std::optional<Received<Message>> receive(Postbox& postbox) {
  std::optional<Letter> letter = postbox.poll(topic_of<Message>);
  if (!letter) return std::nullopt;
  return Received<Message>{letter->from, decode<Message>(std::move(letter->bytes))};
}

template void post(Postbox&, int, const Hello&);
template void post(Postbox&, int, const Roster&);
template void post(Postbox&, int, const Pulse&);
template void post(Postbox&, int, const LeaderSeat&);
template void post(Postbox&, int, const NumberedRequest&);
template void post(Postbox&, int, const NumberedReply&);
template void post(Postbox&, int, const Report&);
template void post(Postbox&, int, const Release&);
template std::optional<Received<Hello>> receive(Postbox&);
template std::optional<Received<Roster>> receive(Postbox&);
template std::optional<Received<Pulse>> receive(Postbox&);
template std::optional<Received<LeaderSeat>> receive(Postbox&);
template std::optional<Received<NumberedRequest>> receive(Postbox&);
template std::optional<Received<NumberedReply>> receive(Postbox&);
template std::optional<Received<Report>> receive(Postbox&);
template std::optional<Received<Release>> receive(Postbox&);

}  // namespace linksurvey
