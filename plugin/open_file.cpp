#include "open_file.h"

#include <cstring>
#include <exception>
#include <memory>
#include <string>

#include "dissect/finding_items.h"
#include "gui/gui.h"
#include "host_file.h"
#include "preferences.h"
#include "record.h"

namespace rdmascope::plugin {
namespace {

struct OpenFile {
  std::unique_ptr<Session> session;
  std::string complaint;
  /// Null in every program but the GUI.
  const capture_file* gui = nullptr;
  /// The same file in any program, if it could be found. It gives only the path and frame count.
  const capture_file* host = nullptr;
  bool host_sought = false;
  bool first_pass_ended = false;
  guint refilter_timer = 0;
} open_file;

void give_up(const std::exception& error) {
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
  if (open_file.gui != nullptr) list_findings(nullptr);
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
  const capture_file* gui = open_file.gui;
  return open_file.first_pass_ended ||
         (gui != nullptr && gui->state == FILE_READ_DONE && !gui->redissecting);
}

/// Whether the GUI has reached the last frame of such a pass.
bool ends_redissection(const packet_info* info) {
  const capture_file* gui = open_file.gui;
  return gui != nullptr && gui->state == FILE_READ_DONE && gui->redissecting &&
         info->num == gui->count;
}

/// The GUI applies its display filter during the first pass, when verdicts that need hindsight are
/// still missing. So a filter on our fields is applied again once that pass is over.
gboolean refilter_when_read(gpointer) {
  const capture_file& file = *open_file.gui;
  if (!whole_file_seen() || file.read_lock) return G_SOURCE_CONTINUE;
  open_file.refilter_timer = 0;
  const bool ours = file.dfilter != nullptr && (std::strstr(file.dfilter, "rdma") != nullptr ||
                                                std::strstr(file.dfilter, "_ws.expert") != nullptr);
  const funnel_ops_t* gui = funnel_get_funnel_ops();
  if (ours && gui != nullptr && gui->set_filter != nullptr) {
    gui->set_filter(gui->ops_id, file.dfilter);
    gui->apply_filter(gui->ops_id);
  }
  return G_SOURCE_REMOVE;
}

void find_host(const packet_info* info) {
  constexpr guint poll_ms = 200;
  open_file.host_sought = true;
  open_file.gui = gui_file();
  open_file.host = open_file.gui != nullptr ? open_file.gui : console_file(info);
  if (open_file.gui != nullptr && open_file.gui->dfilter != nullptr) {
    open_file.refilter_timer = g_timeout_add(poll_ms, refilter_when_read, nullptr);
  }
}

/// Saving a file in the GUI changes its path, so this is done again before the file is read again.
void update_path(Session& session) {
  const capture_file* host = open_file.host;
  if (host != nullptr && host->filename != nullptr) session.set_path(host->filename);
}

Session* end_analysis(void (Session::*conclude)()) {
  if (!open_file.session) return nullptr;
  Session& session = *open_file.session;
  const bool was_judged = session.report() != nullptr;
  if (open_file.host != nullptr) session.numbers().set_shown_count(open_file.host->count);
  guarded([&] {
    update_path(session);
    (session.*conclude)();
  });
  if (open_file.gui != nullptr && !was_judged) list_findings(current_session());
  return current_session();
}

/// The GUI sets its expert light as soon as the first pass ends, before any finding has been drawn.
void on_first_pass_end() {
  open_file.first_pass_ended = true;
  if (open_file.gui == nullptr) return;
  const Session* session = end_analysis(&Session::conclude_if_relevant);
  if (session != nullptr && session->report() != nullptr)
    light_expert_level(session->report()->findings);
}

}  // namespace

void register_open_file_routines() {
  register_init_routine(on_open);
  register_cleanup_routine(on_close);
  register_postseq_cleanup_routine(on_first_pass_end);
}

Session* current_session() { return open_file.session.get(); }

Session* concluded_session() { return end_analysis(&Session::conclude); }

Session* session_for_tables() {
  return whole_file_seen() ? concluded_session() : current_session();
}

Session* visit_frame(tvbuff_t* frame, const packet_info* info) {
  if (!open_file.session || info->rec->rec_type != REC_TYPE_PACKET) return nullptr;
  const bool first_frame = !open_file.host_sought;
  if (first_frame) find_host(info);
  const bool first_visit = !PINFO_FD_VISITED(info);
  if (!first_visit && !open_file.session->has_ended() && whole_file_seen() &&
      end_analysis(&Session::conclude_if_relevant) == nullptr) {
    return nullptr;
  }
  const Frame record = frame_of(frame, info);
  bool ours = false;
  const auto visit = [&](Session::Visit which) {
    guarded([&] {
      if (first_frame) update_path(*open_file.session);
      ours = open_file.session->visit(record, which, section_of(info));
    });
  };
  visit(first_visit ? Session::Visit::first : Session::Visit::again);
  if (first_visit && ends_redissection(info)) [[unlikely]] {
    on_first_pass_end();
    if (open_file.session) visit(Session::Visit::again);
  }
  return ours ? current_session() : nullptr;
}

void add_roce_port(std::uint16_t port) {
  if (open_file.session) guarded([=] { open_file.session->add_roce_port(port); });
}

}  // namespace rdmascope::plugin
