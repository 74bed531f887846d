#include "capture/selection.h"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/erf.h"
#include "capture/input_limits.h"

namespace rdmascope {
namespace {

/// A BPF expression compiled for one link type. If it does not compile, it matches nothing.
class CompiledFilter {
 public:
  CompiledFilter(const std::string& expression, LinkType link_type) {
    // libpcap's compiler resolves names with calls that are not thread-safe.
    static std::mutex compiling;
    const std::lock_guard lock{compiling};
    const int dlt = link_type == LinkType::raw_ip ? DLT_RAW : static_cast<int>(link_type);
    const std::unique_ptr<pcap_t, decltype(&pcap_close)> handle{
        pcap_open_dead(dlt, max_record_length), pcap_close};
    if (!handle) throw std::bad_alloc{};
    if (pcap_compile(handle.get(), &program_, expression.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0) {
      error_ = pcap_geterr(handle.get());
    }
  }
  CompiledFilter(const CompiledFilter&) = delete;
  CompiledFilter& operator=(const CompiledFilter&) = delete;
  ~CompiledFilter() { pcap_freecode(&program_); }

  const std::string& error() const { return error_; }

  bool matches(Bytes bytes, std::uint32_t wire_length) const {
    const pcap_pkthdr header{{}, static_cast<bpf_u_int32>(bytes.size()), wire_length};
    return pcap_offline_filter(&program_, &header, bytes.data()) != 0;
  }

 private:
  bpf_program program_{};
  std::string error_;
};

/// The link that a filter sees. libpcap cannot look inside ERF records, so we unwrap them.
struct FilteredLink {
  LinkType type;
  std::size_t offset = 0;
};

FilteredLink filtered_link(const Frame& frame) {
  if (frame.link_type != LinkType::erf) return {frame.link_type};
  const std::size_t offset = erf_record::frame_offset(frame.bytes());
  if (offset > frame.captured_length) return {LinkType::erf};
  return {erf_record::is_ethernet(frame.data) ? LinkType::ethernet : LinkType::infiniband, offset};
}

class SelectedSource final : public FrameSource {
 public:
  SelectedSource(std::unique_ptr<FrameSource> source, ReadOptions options)
      : source_{std::move(source)}, options_{std::move(options)}, info_{source_->info()} {
    if (!options_.filter.empty()) check_filter();
  }

  bool next(FrameBatch& batch) override {
    while (source_->next(batch)) {
      if (!window_) window_ = window_from(batch.frames.front().time);
      left_out_ += std::erase_if(batch.frames, [this](const Frame& frame) {
        return frame.time < window_->first || frame.time > window_->second || !passes(frame);
      });
      if (!batch.frames.empty()) {
        if (info_.interfaces.size() != source_->info().interfaces.size()) refresh_info();
        return true;
      }
    }
    refresh_info();
    return false;
  }

  const CaptureInfo& info() const override { return info_; }
  std::optional<double> progress() const override { return source_->progress(); }

 private:
  void refresh_info() {
    info_ = source_->info();
    info_.frames_left_out += left_out_;
  }

  std::pair<Nanos, Nanos> window_from(Nanos start) const {
    const auto resolve = [start](const std::optional<TimeBound>& bound, Nanos otherwise) {
      if (!bound) return otherwise;
      return bound->relative ? start + std::clamp(bound->time, -start, latest_time - start)
                             : bound->time;
    };
    return {resolve(options_.from, 0), resolve(options_.until, latest_time)};
  }

  const CompiledFilter& filter_for(LinkType type) {
    return filters_.try_emplace(type, options_.filter, type).first->second;
  }

  void check_filter() {
    std::string error = info_.interfaces.empty() ? filter_for(LinkType::ethernet).error() : "";
    for (const CaptureInterface& interface : info_.interfaces) {
      const bool wrapped = interface.link_type == LinkType::erf;
      error = filter_for(wrapped ? LinkType::ethernet : interface.link_type).error();
      if (error.empty()) break;
    }
    if (!error.empty()) refuse_filter(options_.filter, error);
  }

  bool passes(const Frame& frame) {
    if (options_.filter.empty()) return true;
    const FilteredLink link = filtered_link(frame);
    return filter_for(link.type).matches(frame.bytes().subspan(link.offset),
                                         frame.wire_length - link.offset);
  }

  std::unique_ptr<FrameSource> source_;
  ReadOptions options_;
  CaptureInfo info_;
  std::map<LinkType, CompiledFilter> filters_;
  std::optional<std::pair<Nanos, Nanos>> window_;
  std::uint64_t left_out_ = 0;
};

}  // namespace

void refuse_filter(const std::string& filter, const std::string& cause) {
  throw InputError{fmt::format(
      "the filter '{}' cannot be used: {}; it takes tcpdump's syntax, as in 'udp port 4791'",
      printable(filter), printable(cause))};
}

std::function<bool(const Frame&)> compile_filter(const std::string& filter, LinkType link_type) {
  auto compiled = std::make_shared<const CompiledFilter>(filter, link_type);
  if (!compiled->error().empty()) refuse_filter(filter, compiled->error());
  return [compiled](const Frame& frame) {
    return compiled->matches(frame.bytes(), frame.wire_length);
  };
}

std::unique_ptr<FrameSource> select_frames(std::unique_ptr<FrameSource> source,
                                           const ReadOptions& options) {
  const auto& [filter, from, until] = options;
  if (from && until && from->relative == until->relative && from->time > until->time) {
    throw InputError{"the time window ends before it starts"};
  }
  if (filter.empty() && !from && !until) return source;
  return std::make_unique<SelectedSource>(std::move(source), options);
}

}  // namespace rdmascope
