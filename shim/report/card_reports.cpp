#include "shim/report/card_reports.hpp"

#include "shim/process/cards.hpp"
#include "shim/report/json.hpp"
#include "shim/report/neighbours.hpp"

namespace guard {
namespace {

std::string describe_card(int device, When when, const Holdings& holdings, size_t most) {
  const Card& card = cards[device];
  Members members;
  members.text("when", when == When::peak ? "peak" : "now")
      .number("device", device)
      .text_or_null("device_uuid", card.uuid.data());
  add_holdings(members, holdings, when == When::peak ? most : std::min<size_t>(most, 3));
  if (when != When::peak) {
    members.number("host_device", card.number)
        .flag("context", card.has_context)
        .raw("growing", to_json(holdings.growing, std::min<size_t>(most, 8), false));
  }
  return members.inside();
}

void log_card(Log& log, LoggedText& logged, int device, When when, const Holdings& holdings) {
  if (when == When::peak && holdings.bytes == 0) return;
  size_t most = usual_frames;
  std::string members = describe_card(device, when, holdings, most);
  while (most > 0 && !log.has_room_for(members)) {
    members = describe_card(device, when, holdings, most /= 2);
  }
  log.write_if_changed("memory", std::move(members), logged);
}

}  // namespace

void CardReports::update(Log* log, bool is_round, When when) {
  for (int device = 0; device < max_devices; ++device) {
    if (!cards[device].is_named) continue;
    Reported& reported = by_device_[device];
    const std::pair bytes(accounts[device].held(), used_on(device).value_or(0));
    const bool has_changed = std::exchange(reported.told, bytes) != bytes;
    const uint64_t peak = accounts[device].peak() + peak_used_on(device);
    const bool is_due = is_round || !reported.logged_peak || peak > *reported.logged_peak / 8 * 9;
    const bool logs = log != nullptr && is_due;
    if (!has_changed && !logs) continue;
    const Holdings now = holdings_source(device, when);
    if (has_changed) tell_neighbours(device, now);
    if (!logs) continue;
    reported.logged_peak = peak;
    log_card(*log, reported.peak, device, When::peak, holdings_source(device, When::peak));
    log_card(*log, reported.now, device, when, now);
  }
}

}  // namespace guard
