package openai

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/reins/reins/model"
)

// usage is a provider's count of tokens, whichever names it goes by.
type usage struct{ input, output, total, cacheRead, cacheWrite, reasoning count }

type tokenDetails struct {
	Cached     count `json:"cached_tokens"`
	CacheWrite count `json:"cache_write_tokens"`
	Reasoning  count `json:"reasoning_tokens"`
}

func (u *usage) UnmarshalJSON(data []byte) error {
	var w struct {
		Prompt        count `json:"prompt_tokens"`
		Input         count `json:"input_tokens"`
		Completion    count `json:"completion_tokens"`
		Output        count `json:"output_tokens"`
		Total         count `json:"total_tokens"`
		Cached        count `json:"cached_tokens"`
		NumCached     count `json:"num_cached_tokens"`
		CacheHit      count `json:"prompt_cache_hit_tokens"`
		CacheRead     count `json:"cache_read_input_tokens"`
		CacheCreation count `json:"cache_creation_input_tokens"`
		Reasoning     count `json:"reasoning_tokens"`

		PromptDetails     tokenDetails `json:"prompt_tokens_details"`
		InputDetails      tokenDetails `json:"input_tokens_details"`
		CompletionDetails tokenDetails `json:"completion_tokens_details"`
		OutputDetails     tokenDetails `json:"output_tokens_details"`
	}
	_ = json.Unmarshal(data, &w) // odd bookkeeping must not cost a good reply
	*u = usage{
		input:      cmp.Or(w.Prompt, w.Input),
		output:     cmp.Or(w.Completion, w.Output),
		total:      w.Total,
		cacheRead:  cmp.Or(w.PromptDetails.Cached, w.InputDetails.Cached, w.Cached, w.NumCached, w.CacheHit, w.CacheRead),
		cacheWrite: cmp.Or(w.PromptDetails.CacheWrite, w.InputDetails.CacheWrite, w.CacheCreation),
		reasoning:  cmp.Or(w.CompletionDetails.Reasoning, w.OutputDetails.Reasoning, w.Reasoning),
	}
	return nil
}

// update takes the counts that v has. A stream repeats running totals, so they
// replace earlier ones.
func (u *usage) update(v usage) {
	*u = usage{
		input:      cmp.Or(v.input, u.input),
		output:     cmp.Or(v.output, u.output),
		total:      cmp.Or(v.total, u.total),
		cacheRead:  cmp.Or(v.cacheRead, u.cacheRead),
		cacheWrite: cmp.Or(v.cacheWrite, u.cacheWrite),
		reasoning:  cmp.Or(v.reasoning, u.reasoning),
	}
}

// tokens keeps each part within its whole, which providers do not. The total
// exceeds the sum where reasoning is billed apart from the output.
func (u usage) tokens() model.Usage {
	read := min(u.cacheRead, u.input)
	return model.Usage{
		InputTokens:      int(u.input),
		OutputTokens:     int(u.output),
		TotalTokens:      max(int(u.total), int(min(int64(u.input)+int64(u.output), math.MaxInt))),
		CacheReadTokens:  int(read),
		CacheWriteTokens: int(min(u.cacheWrite, u.input-read)),
		ReasoningTokens:  int(min(u.reasoning, u.output)),
	}
}
