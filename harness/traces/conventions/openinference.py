"""OpenInference, as its LangChain, LlamaIndex and Haystack instrumentors and hand-made spans use it."""

from harness.traces.containers.phoenix import DOCUMENT_ROWS
from harness.traces.conventions.base import Convention, Shortcut
from harness.traces.conventions.flat import has_list, read_flat, whole_id_keys
from harness.traces.documents import Picker, Ranking, find_documents
from harness.traces.queries import find_query
from harness.traces.spans import Span
from harness.traces.steps import Node, Role, Step, role_by_name
from harness.traces.values import all_texts


class OpenInference(Convention):
    name = "OpenInference"
    marker, input, output = "openinference.span.kind", "input.value", "output.value"
    embedded = "embedding.embeddings.0.embedding.text"
    top_k = ("reranker.top_k", "retrieval.top_k")
    record_input = "Unset OPENINFERENCE_HIDE_INPUTS, or record the query in input.value."
    record_output = "Unset OPENINFERENCE_HIDE_OUTPUTS, or record the list in retrieval.documents."

    def shortcut(self, first: Span, picker: Picker) -> Shortcut | None:
        """Most retrievers' spans need only their plain query and their ids."""
        id_keys, keys = whole_id_keys(first, "retrieval.documents"), first.attributes.keys()
        is_plain = (
            picker.own_ids_suffice and self.input in keys and keys.isdisjoint((*self.top_k, DOCUMENT_ROWS))
        )
        if not (id_keys and is_plain) or role_by_name(first.name):
            return super().shortcut(first, picker)
        read, name = first.reader([*id_keys, self.input, self.marker]), self.name

        def retrieve(span: Span) -> Node | None:
            values = None if span.dropped_attributes else all_texts(read(span))
            if not values or values.pop() != "RETRIEVER" or not values[-1][0].isalnum() or span.hides_losses:
                return None
            step = Step("retriever", name, values.pop(), Ranking(values))
            return Node(span.parent_id, span.start, span.end, "", None, step)

        return retrieve

    def read(self, span: Span, role: Role, picker: Picker) -> Step:
        step, attributes = self.read_input(span, role, picker), span.attributes
        prefix, has_query, lost = "retrieval.documents", self.input in attributes, None
        if role == "reranker":
            step.query = find_query(span.get("reranker.query")) or step.query
            has_query = has_query or "reranker.query" in attributes
            inputs, lost = read_flat(span, "reranker.input_documents", picker, has_query=has_query)
            step.inputs = inputs or step.inputs
            if has_list(span, "reranker.output_documents"):
                prefix = "reranker.output_documents"
                # The output is written after the input, so it is whole while any of the input is left.
                has_query = has_query or bool(span.hides_losses and (inputs or lost))
        step.ranking, step.loss = read_flat(span, prefix, picker, has_query=has_query)
        if step.ranking and lost and not span.hides_losses:  # This SDK drops the oldest.
            step.ranking.is_cut = False
        if step.ranking is None and (documents := find_documents(span.get(prefix))) is not None:
            step.ranking = picker.rank(documents)
        if not step.has_ids or (step.ranking and step.ranking.is_cut):
            step.ranking, step.loss = self._or_output(span, picker, step.ranking, step.loss)
        if DOCUMENT_ROWS in attributes:
            step.caveat = "document-rows"
        return step

    def _or_output(
        self, span: Span, picker: Picker, listed: Ranking | None, loss: str | None
    ) -> tuple[Ranking | None, str | None]:
        """The output is one attribute that names every document, so it often outlives the numbered ones."""
        named, cut = self.read_output(span, picker)
        size = len(named.ids) if named else 0
        fits = not listed or (size >= len(listed.ids) if listed.is_cut else size == len(listed.ids))
        if named is None or not fits or (listed and None in named.ids):
            return listed, loss if listed else loss or cut
        return (listed, loss) if loss and not named.ids else (named, loss)
