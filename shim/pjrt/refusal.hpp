// The error that a refused transfer returns.
#pragma once

#include "shim/pjrt/api.hpp"

namespace guard::hooks {

// An error of the plugin's own making where it can make one for us, as newer ones carry a table of
// functions. In an older plugin it is a mark that the three hooks below know.
pjrt::Error refusal();

void destroy_error(pjrt::Question<pjrt::Error, int>* arguments);
void get_error_message(pjrt::Question<pjrt::Error, pjrt::List<char>>* arguments);
pjrt::Error get_error_code(pjrt::Question<pjrt::Error, int>* arguments);

}  // namespace guard::hooks
