"""Keeps one comment on a GitHub pull request up to date."""

import json
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import httpx

from harness.errors import InputError

_PERMISSION = (
    "The job needs `permissions: pull-requests: write`. A fork's token is always read-only; "
    "the verdict is then in the job summary."
)


def post_comment(markdown: str, key: str, environment: Mapping[str, str]) -> str:
    """Returns what was done. The environment is that of a GitHub Actions job."""
    try:
        api, repository, token, event = (
            environment[f"GITHUB_{name}"] for name in ("API_URL", "REPOSITORY", "TOKEN", "EVENT_PATH")
        )
        pull_request = json.loads(Path(event).read_bytes()).get("pull_request")
    except (KeyError, OSError, ValueError) as error:
        raise InputError(
            f"this is not a GitHub Actions job with a token ({error!r})",
            hint="Run it in one, with GITHUB_TOKEN set.",
        ) from None
    if not pull_request:
        return "There is no pull request to comment on."
    marker = f"<!-- retrieval-harness {sha256(key.encode(errors='replace')).hexdigest()[:12]} -->"
    issues, body = f"/repos/{repository}/issues", {"body": f"{marker}\n{markdown}"}
    comments = f"{issues}/{int(pull_request['number'])}/comments"
    headers = {"Authorization": f"Bearer {token.strip()}", "Accept": "application/vnd.github+json"}
    try:
        with httpx.Client(base_url=api, headers=headers, timeout=30) as client:
            # Anyone can write the marker, so the author counts too. An app's token has no user.
            user = client.get("/user")
            field, ours = ("login", user.json()["login"]) if user.is_success else ("type", "Bot")
            for comment in _all_pages(client, comments):
                if (comment.get("body") or "").startswith(marker) and (comment.get("user") or {}).get(
                    field
                ) == ours:
                    client.patch(f"{issues}/comments/{int(comment['id'])}", json=body).raise_for_status()
                    return "Updated the comment."
            client.post(comments, json=body).raise_for_status()
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        hint = _PERMISSION if status in {401, 403, 404} else "Run the job again."
        raise InputError(f"GitHub answered {status}, so there is no comment", hint=hint) from None
    except (httpx.HTTPError, ValueError) as error:  # Its text is left out, as it could quote the token.
        raise InputError(f"cannot reach GitHub ({type(error).__name__})", hint="Run the job again.") from None
    return "Posted a comment."


def _all_pages(client: httpx.Client, path: str) -> Iterator[dict[str, Any]]:
    """Only the query of each `next` link is used, so that the token goes to no other address."""
    query = httpx.QueryParams(per_page=100)
    while True:
        response = client.get(path, params=query).raise_for_status()
        yield from response.json()
        if "next" not in response.links:
            return
        query = httpx.URL(response.links["next"]["url"]).params
