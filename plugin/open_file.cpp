#include "open_file.h"

#include <cstring>
#include <exception>
#include <memory>
#include <string>

#include "preferences.h"
#include "record.h"

namespace rdmascope::plugin {
namespace {

struct OpenFile {
  std::unique_ptr<Session> session;
  std::string complaint;
  const capture_file* host = nullptr;
  bool host_sought = false;
  bool first_pass_ended = false;
  guint refilter_timer = 0;

  const char* path() const { return host != nullptr ? host->filename : nullptr; }
} open_file;

[[gnu::noinline]] void give_up(const std::exception& error) {
  open_file.session.reset();
  open_file.complaint = error.what();
}

/// Runs analysis, whose exceptions must not reach epan's C frames.
template <typename Work>
void guarded(Work work) {
  try {
    work();
    return;
  } catch (const std::exception& error) {
    give_up(error);
  }
  report_failure("RDMA analysis has stopped for this file: %s", open_file.complaint.c_str());
}

void on_close() {
  if (open_file.refilter_timer != 0) g_source_remove(open_file.refilter_timer);
  open_file = {};
}

void on_open() {
  on_close();
  guarded([] { open_file.session = session_from_preferences(open_file.complaint); });
  if (open_file.session && !open_file.complaint.empty()) {
    report_failure("%s", open_file.complaint.c_str());
  }
}

/// The GUI does not announce the end of a pass that a changed preference began.
bool whole_file_seen() {
  const capture_file* host = open_file.host;
  return open_file.first_pass_ended ||
         (host != nullptr && host->state == FILE_READ_DONE && !host->redissecting);
}

/// The GUI applies its display filter during the first pass, when verdicts that need hindsight are
/// still missing. So a filter on our fields is applied again once that pass is over.
gboolean refilter_when_read(gpointer) {
  const capture_file& host = *open_file.host;
  if (!whole_file_seen() || host.read_lock) return G_SOURCE_CONTINUE;
  open_file.refilter_timer = 0;
  const bool ours = host.dfilter != nullptr && (std::strstr(host.dfilter, "rdma") != nullptr ||
                                                std::strstr(host.dfilter, "_ws.expert") != nullptr);
  const funnel_ops_t* gui = funnel_get_funnel_ops();
  if (ours && gui != nullptr && gui->set_filter != nullptr) {
    gui->set_filter(gui->ops_id, host.dfilter);
    gui->apply_filter(gui->ops_id);
  }
  return G_SOURCE_REMOVE;
}

[[gnu::noinline]] void meet_host(const packet_info* info) {
  constexpr guint poll_ms = 200;
  open_file.host_sought = true;
  open_file.host = host_file(info);
  const capture_file* host = open_file.host;
  if (host != nullptr && host->window != nullptr && host->dfilter != nullptr) {
    open_file.refilter_timer = g_timeout_add(poll_ms, refilter_when_read, nullptr);
  }
}

[[gnu::noinline]] Session* end_analysis(void (Session::*how)(const char* path)) {
  if (!open_file.session) return nullptr;
  if (open_file.host != nullptr)
    open_file.session->numbers().set_shown_count(open_file.host->count);
  guarded([&] { (*open_file.session.*how)(open_file.path()); });
  return current_session();
}

}  // namespace

void register_open_file_routines() {
  register_init_routine(on_open);
  register_cleanup_routine(on_close);
  register_postseq_cleanup_routine([] { open_file.first_pass_ended = true; });
}

Session* current_session() { return open_file.session.get(); }

Session* concluded_session() { return end_analysis(&Session::conclude); }

Session* session_for_tables() {
  return whole_file_seen() ? concluded_session() : current_session();
}

// In one piece, since each line of code that it spans has to be fetched again for every frame.
[[gnu::flatten, gnu::hot]] Session* visit_frame(tvbuff_t* frame, const packet_info* info) {
  if (!open_file.session || info->rec->rec_type != REC_TYPE_PACKET) [[unlikely]]
    return nullptr;
  if (!open_file.host_sought) [[unlikely]]
    meet_host(info);
  const bool first_visit = !PINFO_FD_VISITED(info);
  if (!first_visit && !open_file.session->has_ended() && whole_file_seen() &&
      end_analysis(&Session::conclude_if_ours) == nullptr) [[unlikely]] {
    return nullptr;
  }
  const Frame record = frame_of(frame, info);
  const auto visit = first_visit ? Session::Visit::first : Session::Visit::again;
  bool ours = false;
  guarded([&] { ours = open_file.session->visit(record, visit, open_file.path()); });
  return ours ? current_session() : nullptr;
}

void add_roce_port(std::uint16_t port) {
  if (open_file.session) guarded([=] { open_file.session->add_roce_port(port, open_file.path()); });
}

}  // namespace rdmascope::plugin
