// A collective job's part of a report: sentences and tables, JSON, and the data of its charts.
#pragma once

#include "analysis/job/job_facts.h"
#include "model/report.h"

namespace rdmascope {

void add_job_section(const job::JobFacts& found, CaptureReport& report);

namespace job {

/// `start` is the time of the capture's first frame.
Json job_json(const Job& job, Nanos start);
Json views_json(const std::vector<View>& views);
Json chart_json(const Job& job, const CaptureReport& report);
/// The members in the order of their ranks, with those that have none last.
std::vector<MemberId> in_rank_order(const Job& job);
/// Its rank, or else its first host.
std::string short_label(const Job& job, MemberId member, const HostNames& names);
/// What each rank that sent moved in a second, as nccl-tests' bus bandwidth does; in bits.
double bus_bandwidth(const Collective& collective);

}  // namespace job
}  // namespace rdmascope
