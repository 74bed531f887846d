#include <algorithm>
#include <numeric>

#include "report/job/job_report.h"
#include "rules/job_wording.h"

namespace rdmascope {
namespace job {
namespace {

constexpr std::size_t most_rows = 1'000;

std::string shape_sentence(const Job& job) {
  constexpr std::string_view shapes[] = {"a pair", "a ring", "a tree", "an all-to-all",
                                         "several patterns"};
  std::size_t ranks = 0;
  std::size_t addresses = 0;
  for (const Member& member : job.members) {
    ranks += std::max<std::size_t>(member.ranks.size(), 1);
    addresses += member.hosts.size();
  }
  const bool whole = job.is_wholly_in_view();
  std::string text = fmt::format("NCCL job{}: {} at {}, {} {}.",
                                 job.versions.empty() ? "" : fmt::format(" ({})", job.versions),
                                 counted(ranks, "rank"), counted(addresses, "address", "addresses"),
                                 whole ? "in" : "seen as", shapes[static_cast<int>(job.shape)]);
  if (job.collectives.empty()) return text;
  // Barriers are collectives too, so the typical one is chosen by bytes.
  std::vector<Collective> by_rate = job.collectives;
  std::ranges::sort(by_rate, {}, bus_bandwidth);
  std::uint64_t bytes = 0;
  for (const Collective& each : by_rate) bytes += each.bytes;
  auto typical = by_rate.begin();
  for (std::uint64_t sum = typical->bytes; 2 * sum < bytes;) sum += (++typical)->bytes;
  return text + fmt::format(" {} in {}; a typical one took {}, at a bus bandwidth of {}.",
                            counted(by_rate.size(), "collective"),
                            human_duration(job.end - job.start),
                            human_duration(typical->end - typical->start),
                            human_rate(bus_bandwidth(*typical)));
}

void add_caveats(const Job& job, const HostNames& names, std::vector<std::string>& sentences) {
  if (job.numbering == Numbering::cut) {
    sentences.emplace_back(
        "The snap length cut NCCL's records, so ranks are only positions; use 160 or more.");
  } else if (job.numbering == Numbering::conflicting) {
    sentences.emplace_back(
        "The records number the hosts in several ways, as several communicators do, so ranks are "
        "only positions.");
  } else if (job.hides_ranks) {
    // In a part of a job, ranks that are merely out of order look the same.
    sentences.push_back(fmt::format(
        "The hosts {} have several ranks each. What passes within a host does not show, so an "
        "edge ends at the rank by which its receiver sends.",
        job.is_wholly_in_view() ? "seem to" : "may"));
  }
  std::vector<std::string> beyond;
  for (const MemberId id : in_rank_order(job)) {
    if (!job.members[id].in_view) beyond.push_back(names.label(job.members[id].hosts[0]));
  }
  if (!beyond.empty()) {
    sentences.push_back(fmt::format(
        "Not all traffic of {} is known to be in view, so lateness there cannot be told from "
        "waiting.",
        listed(beyond)));
  }
}

std::string clock_sentence(const std::vector<View>& views) {
  std::uint64_t shared = 0;
  Nanos error = 0;
  std::size_t clocks = 0;
  for (std::size_t i = 0; i < views.size(); ++i) {
    shared += views[i].shared_frames;
    error = std::max(error, views[i].error);
    clocks += views[i].clock == i ? 1 : 0;
  }
  std::string text = fmt::format("{} were read as one", counted(views.size(), "capture"));
  if (clocks == views.size()) {
    text += ". They share no RDMA packet, so their clocks could not be aligned.";
  } else {
    text += fmt::format(
        ", with clocks aligned to within {}; {} counted once.", human_duration(error),
        counted(shared, "frame that two of them hold is", "frames that several of them hold are"));
    if (clocks > 1) {
      text += fmt::format(" They fall into {} groups that share no packet, each on its own clock.",
                          clocks);
    }
  }
  if (clocks > 1) text += " A span of time across them includes the clocks' difference.";
  return text + " Frame numbers are those of the file that --merged writes.";
}

Table ranks_table(const Job& job, const HostNames& names) {
  Table table{"Ranks", {"Rank", "Hosts", "Sent", "Late in all"}};
  std::vector<MemberId> order = in_rank_order(job);
  std::ranges::stable_sort(order, std::greater{},
                           [&](MemberId id) { return job.members[id].late; });
  order.resize(std::min(order.size(), most_rows));
  for (const MemberId id : order) {
    const Member& member = job.members[id];
    std::vector<std::string> hosts(member.hosts.size());
    std::ranges::transform(member.hosts, hosts.begin(),
                           [&](const Address& host) { return names.label(host); });
    table.rows.push_back({member.ranks.empty() ? "unknown" : rank_text(job, id), listed(hosts),
                          human_bytes(static_cast<double>(member.bytes_sent)),
                          member.late == 0 ? "-"
                          : member.late    ? human_duration(*member.late)
                          : member.in_view ? "cannot tell"
                                           : "not in view"});
    table.subjects.push_back({.chart = "job"});
  }
  table.essential = true;
  return table;
}

Table edges_table(const Job& job, const HostNames& names) {
  Table table{"Edges of the job",
              {"Edge", "Transfers", "Data", "Sender late", "Receiver late", "Network"}};
  std::vector<Edge> edges = job.edges;
  std::ranges::stable_sort(edges, std::greater{},
                           [](const Edge& each) { return each.late_sender + each.network; });
  edges.resize(std::min(edges.size(), most_rows));
  const auto end_text = [&](const std::optional<std::uint32_t>& rank, MemberId id) {
    return rank ? std::to_string(*rank) : short_label(job, id, names);
  };
  for (const Edge& edge : edges) {
    table.rows.push_back(
        {end_text(edge.from_rank, edge.from) + " → " + end_text(edge.to_rank, edge.to),
         grouped(edge.transfers), human_bytes(static_cast<double>(edge.bytes)),
         human_duration(edge.late_sender), human_duration(edge.late_receiver),
         human_duration(edge.network)});
    table.subjects.push_back(
        {.hosts = {job.members[edge.from].hosts[0], job.members[edge.to].hosts[0]}});
  }
  return table;
}

Table collectives_table(const Job& job, Nanos start) {
  Table table{"Collectives", {"At", "Took", "Steps", "Data", "Bus bandwidth"}};
  std::vector<Collective> slowest = job.collectives;
  std::ranges::stable_sort(slowest, std::greater{},
                           [](const Collective& each) { return each.end - each.start; });
  slowest.resize(std::min(slowest.size(), most_rows));
  table.rows.reserve(slowest.size());
  for (const Collective& each : slowest) {
    table.rows.push_back({fmt::format("{:.6f} s", to_seconds(each.start - start)),
                          human_duration(each.end - each.start), grouped(each.steps),
                          human_bytes(static_cast<double>(each.bytes)),
                          human_rate(bus_bandwidth(each))});
  }
  return table;
}

Table clocks_table(const std::vector<View>& views) {
  Table table{"Clocks", {"Capture", "Frames", "Against", "Ahead by", "Drift", "Error"}};
  table.rows.reserve(views.size());
  for (const View& view : views) {
    table.rows.push_back({view.name, grouped(view.frames),
                          &views[view.clock] == &view ? "itself" : views[view.clock].name,
                          fmt::format("{:+.6f} s", to_seconds(view.offset)),
                          fmt::format("{:+.1f} ppm", view.drift * 1e6),
                          human_duration(view.error)});
  }
  return table;
}

}  // namespace

std::vector<MemberId> in_rank_order(const Job& job) {
  std::vector<MemberId> order(job.members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](MemberId id) {
    return job.members[id].ranks.empty() ? UINT32_MAX : job.members[id].ranks[0];
  });
  return order;
}

std::string short_label(const Job& job, MemberId member, const HostNames& names) {
  const Member& own = job.members[member];
  return own.ranks.empty() ? names.label(own.hosts[0]) : rank_text(job, member);
}

double bus_bandwidth(const Collective& collective) {
  const double seconds = to_seconds(collective.end - collective.start) * collective.senders;
  return seconds > 0 ? 8 * static_cast<double>(collective.bytes) / seconds : 0;
}

}  // namespace job

void add_job_section(const job::JobFacts& found, CaptureReport& report) {
  constexpr std::size_t most_described = 4;
  const Nanos start = report.span.first.time;
  std::vector<std::string> sentences;
  std::vector<Table> tables;
  for (std::size_t i = 0; i < found.jobs.size(); ++i) {
    const job::Job& each = found.jobs[i];
    if (i == 0) report.details["job"] = job::job_json(each, start);
    if (i != 0) report.details["other_jobs"].push_back(job::job_json(each, start));
    if (i >= most_described) continue;
    sentences.push_back(job::shape_sentence(each));
    job::add_caveats(each, report.names, sentences);
  }
  if (found.jobs.size() > 1) {
    sentences.push_back(
        fmt::format("There are {} separate jobs; tables and charts show the largest.",
                    grouped(found.jobs.size())));
  }
  if (!found.jobs.empty()) {
    const job::Job& largest = found.jobs[0];
    tables = {job::ranks_table(largest, report.names), job::edges_table(largest, report.names),
              job::collectives_table(largest, start)};
    report.charts["job"] = job::chart_json(largest, report);
  }
  if (found.views.size() > 1) {
    sentences.push_back(job::clock_sentence(found.views));
    tables.push_back(job::clocks_table(found.views));
    report.details["views"] = job::views_json(found.views);
  }
  report.overview.insert(report.overview.end(), sentences.begin(), sentences.end());
  report.tables.insert(report.tables.begin(), tables.begin(), tables.end());
}

}  // namespace rdmascope
