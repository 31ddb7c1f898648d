"""Tests that the configured model can be reached, for `doctor`."""

from dqx_heal.errors import PlatformError
from dqx_heal.model.reasons.model_answers import ModelRefusesRequests, ModelUnavailable
from dqx_heal.model.reasons.words import in_words
from dqx_heal.settings.agent_settings import Agent


def check_connection(agent: Agent) -> str:
    """Make one small call and say that it worked, or raise a PlatformError that says what to check."""
    from dqx_heal.agent.client import Endpoint  # importing the OpenAI client takes a while

    failure = Endpoint(agent).ask('{"note": "This only tests the connection.", "values": []}').failure
    if isinstance(failure, ModelUnavailable | ModelRefusesRequests):
        key_source = f"The key is read from the environment variable {agent.api_key_env}"
        remedy = "You need CAN QUERY on the endpoint" if agent.databricks else key_source
        raise PlatformError(f"{failure.detail.text}. Check `agent.model` and `agent.base_url`. {remedy}.")
    if failure:
        raise PlatformError(in_words(failure, ()))
    return f"{agent.model} answers"
