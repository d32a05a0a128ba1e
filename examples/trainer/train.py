"""Fine-tune a language model with Hugging Face's Trainer, and resume from its newest whole checkpoint."""

import os
from pydoc_data.topics import topics

from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

name = os.environ.get("MODEL", "distilbert/distilgpt2")
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForCausalLM.from_pretrained(name)

# Your data goes here. This is Python's own help text, in blocks of equal length.
block = 64
tokens = tokenizer("\n".join(topics.values()), verbose=False)["input_ids"]
blocks = [tokens[i : i + block] for i in range(0, len(tokens) - block, block)]

trainer = Trainer(
    model=model,
    processing_class=tokenizer,
    train_dataset=[{"input_ids": ids, "labels": ids} for ids in blocks],
    args=TrainingArguments(
        output_dir=os.environ.get("SNIPE_CHECKPOINT_DIR", "out"),
        max_steps=int(os.environ.get("STEPS", 1000)),
        save_steps=int(os.environ.get("SAVE_STEPS", 250)),
        save_total_limit=2,
        logging_steps=10,
        disable_tqdm=True,
        report_to="none",
    ),
)

# This is out/checkpoint-N, or None on a first start. Do not pass True: that fails
# when there is no checkpoint yet, and takes the highest number even if it is torn.
trainer.train(resume_from_checkpoint=os.environ.get("SNIPE_RESUME_FROM"))
trainer.save_model("results")
