#include "remote_rank_group.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace linksurvey::runner {

RemoteRankGroup::RemoteRankGroup(Transport& transport, HeartbeatMonitor& heartbeat, Worker* own_worker,
                                 const std::vector<Member>& members, Clock clock)
    : transport_(transport), heartbeat_(heartbeat), own_worker_(own_worker), clock_(std::move(clock)) {
  for (const Member& member : members) members_.push_back({member.rank, DeathWatch(member.process, clock_)});
}

bool RemoteRankGroup::ranks_alive() const {
  return std::ranges::none_of(members_, [&](const Watched& member) {
    const bool is_leader = member.rank == transport_.rank();  // The leader sends itself no heartbeats.
    return member.dead || (!is_leader && heartbeat_.is_silent(member.rank));
  });
}

std::optional<Received<NumberedReply>> RemoteRankGroup::next_reply(double seconds) {
  if (auto remote = receive<NumberedReply>(transport_)) return remote;
  if (own_worker_ == nullptr) {
    transport_.wait(seconds);
  } else if (auto own = own_worker_->await(seconds)) {
    return Received<NumberedReply>{transport_.rank(), std::move(*own)};
  }
  return std::nullopt;
}

void RemoteRankGroup::notice_deaths() {
  for (int member = 0; member < size(); ++member) {
    if (members_[member].dead || !members_[member].watch.died_by_itself()) continue;
    members_[member].dead = true;
    if (on_death) on_death(member);
  }
}

bool RemoteRankGroup::has_unrecorded_death() {
  return std::ranges::any_of(members_,
                             [](Watched& member) { return !member.dead && member.watch.is_dead(); });
}

void RemoteRankGroup::keep_in_touch() {
  heartbeat_.tick();
  notice_deaths();
  if (stop_requested() && !has_unrecorded_death()) throw RunEnded{Ending::interrupted};
}

void RemoteRankGroup::wait(double seconds) {
  WaitClock waited(clock_);
  while (waited.seconds() < seconds) {
    keep_in_touch();
    sleep_seconds(poll_interval(waited.seconds()));
  }
}

void RemoteRankGroup::send_request(const Watched& member, NumberedRequest request) {
  if (member.rank == transport_.rank()) {
    own_worker_->submit(std::move(request));
  } else if (!member.dead) {
    post(transport_, member.rank, request);
  }
}

std::vector<Reply> RemoteRankGroup::ask(std::vector<RankRequest> requests, double allowed_seconds) {
  const std::uint32_t number = ++last_number_;
  std::map<Rank, std::size_t> awaited;  // The index of each unanswered request, by the rank that has it
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const Watched& member = members_.at(requests[index].member);
    awaited[member.rank] = index;
    send_request(member, {number, std::move(requests[index].request)});
  }

  std::vector<Reply> replies(requests.size());
  const auto store_reply = [&](Rank rank, Reply reply) {
    replies[awaited.at(rank)] = std::move(reply);
    awaited.erase(rank);
  };
  WaitClock waited(clock_);
  while (!awaited.empty()) {
    keep_in_touch();
    const bool overdue = waited.seconds() > allowed_seconds;
    if (auto arrived = next_reply(poll_interval(waited.seconds()))) {
      // A late reply to an earlier request is dropped. It has already been counted as a timeout.
      const bool is_awaited = arrived->message.number == number && awaited.contains(arrived->from);
      if (is_awaited) store_reply(arrived->from, std::move(arrived->message.reply));
      continue;
    }
    // A member is given up only when no reply is waiting, because its own might be among them.
    for (const Watched& member : members_) {
      if (!awaited.contains(member.rank)) continue;
      if (member.dead) {
        store_reply(member.rank, failed_reply(Cause::rank_died, "its rank died"));
      } else if (overdue) {
        store_reply(member.rank,
                    failed_reply(Cause::timeout, fmt::format("no answer within {:.3g} s", allowed_seconds)));
      }
    }
  }
  return replies;
}

}  // namespace linksurvey::runner
