// The labels that say whose a process is: GUARD_LABELS, and those that every process gets.
#pragma once

#include <map>

#include "policies/values.hpp"

namespace guard {

using Labels = std::map<std::string, std::string>;

// `team=vision,run=7`. Of two with one name the later holds.
std::optional<ParseError> read_labels(std::string_view text, Labels& labels);

// The given labels over the defaults, without those whose value is empty.
Labels combine_labels(Labels given, const Labels& defaults);

// Schedulers' variables that name a job. The first that is set holds.
inline constexpr Words job_variables = {"SLURM_JOB_ID",       "PBS_JOBID",        "LSB_JOBID",
                                        "FLUX_JOB_ID",        "AWS_BATCH_JOB_ID", "JOB_ID",
                                        "TORCHELASTIC_RUN_ID"};

}  // namespace guard
